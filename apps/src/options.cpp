#include "options.hpp"

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/numerals.hpp>

namespace xtape::cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DataFiles, data, labels, lengths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TableFlags, separator, decimal, header, date_format, encoding,
                                                letter_case)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunOptions, task, files, valid, table, targets, ignore,
                                                numeric, categorical, window, horizon, context,
                                                valid_fraction, seed, net, init, dtype, loss, optimizer, lr,
                                                weight_decay, clip, batch, epochs, steps, warmup,
                                                measure_every, patience, valid_rows, image_size, known, group,
                                                weight, series, balance, folds, chooses_apart, average,
                                                precision, refits)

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

}  // namespace xtape::cli
