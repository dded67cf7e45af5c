#include <xtape/detail/run_options.hpp>

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/detail/numerals.hpp>

namespace xtape::recipes {

// An option that a checkpoint did not hold would be lost on `resume`. So the members are also unpacked, which
// does not compile if the list leaves one out.
#define XTAPE_STORE_EVERY_MEMBER(Type, ...)                          \
  NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Type, __VA_ARGS__) \
  inline void require_every_member(const Type& all) { [[maybe_unused]] const auto& [__VA_ARGS__] = all; }

XTAPE_STORE_EVERY_MEMBER(DataFiles, data, labels, lengths)
XTAPE_STORE_EVERY_MEMBER(TableFlags, separator, decimal, header, date_format, encoding, letter_case)
XTAPE_STORE_EVERY_MEMBER(RunOptions, task, files, valid, table, targets, ignore, numeric, categorical, window,
                         horizon, context, valid_fraction, seed, net, init, dtype, loss, optimizer, lr,
                         weight_decay, clip, batch, epochs, steps, warmup, measure_every, patience,
                         valid_rows, image_size, known, group, weight, series, balance, folds, chooses_apart,
                         average, precision, refits)

std::string to_json_text(const RunOptions& options) try {
  return nlohmann::json(options).dump();
} catch (const nlohmann::json::type_error&) {
  throw UsageError("a run's paths and flags are stored with it, so they must be UTF-8");
}

RunOptions run_options_from(const std::string& json_text) try {
  auto options = nlohmann::json::parse(json_text).get<RunOptions>();
  // What an older run did, before it had these.
  unless_set(options.valid_rows, INT64_MAX), unless_set(options.folds, 1);
  unless_set(options.chooses_apart, 0), unless_set(options.average, 0);
  return options;
} catch (const nlohmann::json::exception&) {
  fail(ErrorCode::data, "resume", "the checkpoint does not hold the options of an `xtape train` run");
}

DType dtype_named(const std::string& name) { return name == "float64" ? DType::float64 : DType::float32; }

bool DataFiles::is_folder() const { return std::filesystem::is_directory(data); }

DataSource open_data(const DataFiles& files, const ImageOptions& images, Notes& notes) {
  if (!files.is_folder()) return {.data = files.data, .labels = files.labels, .lengths = files.lengths};
  if (!files.labels.empty() || !files.lengths.empty())
    throw UsageError("a folder's subfolders are its classes, so it takes no --labels and no --lengths");
  return read_images(files.data, images, &notes);
}

ImageOptions images_for(const Encoding& encoding, const DataFiles& files, bool labelled) {
  if (!files.is_folder()) return {};
  const Shape& input = encoding.input;
  require(encoding.kind == DataKind::arrays && input.size() == 4, files.data,
          "it is a folder, but the model does not take images [B, H, W, C]");
  return {.shape = Shape(input.begin() + 1, input.end()), .labelled = labelled};
}

TableOptions TableFlags::options() const {
  TableOptions options{.decimal = decimal[0], .date_format = date_format, .encoding = encoding};
  if (separator == "tab" || separator == "\\t") {
    options.separator = '\t';
  } else if (separator == "space") {
    options.separator = ' ';
  } else if (separator.size() <= 1) {
    options.separator = separator[0];
  } else {
    throw UsageError("--separator takes one ASCII character, tab or space; got " + separator);
  }
  if (!letter_case.empty()) options.letter_case = letter_case == "match" ? Case::match : Case::ignore;
  if (header == "none") {
    options.header = 0;
  } else if (!header.empty()) {
    options.header = detail::parse_number<int64_t>(header);
    if (options.header < 1) throw UsageError("--header takes a line number from 1, or none; got " + header);
  }
  return options;
}

}  // namespace xtape::recipes
