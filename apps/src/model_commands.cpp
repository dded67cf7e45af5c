// The commands that read a model: eval, predict, export and summary.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/detail/numerals.hpp>
#include <xtape/detail/scoring.hpp>
#include <xtape/model.hpp>
#include <xtape/onnx.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "run_folder.hpp"

namespace xtape::cli {
namespace {

// By identity, not by name, so that links and other spellings of a path count too.
void protect_inputs(const ModelOptions& options) {
  const RunFiles run(options.model);
  for (const std::filesystem::path& input :
       std::initializer_list<std::filesystem::path>{options.model, options.files.data, options.files.lengths,
                                                    run.model, run.checkpoint, run.metrics, run.report}) {
    std::error_code absent;
    if (is_regular_file(input) && equivalent(input, options.out, absent))
      throw UsageError(fmt::format("writing {} would overwrite the input {}", options.out, input.string()));
  }
}

Shape parse_shape(const std::string& flag, const Names& extents) {
  Shape shape;
  for (const std::string& text : extents) {
    const bool is_batch = shape.empty() && (text == "B" || text == "b" || text == "-1");
    const std::optional<int64_t> extent = detail::parse_number<int64_t>(text);
    if (!is_batch && extent < 1)
      throw UsageError(
          fmt::format("{} takes B and then positive whole numbers, such as B,16; got \"{}\"", flag, text));
    shape.push_back(is_batch ? -1 : *extent);
  }
  return shape;
}

}  // namespace

void eval(const ModelOptions& options) {
  const Model model = Model::load(options.model);
  std::string name = read_model_info(options.model).extra["loss"];
  if (!name.empty() && std::ranges::count(loss_names(), name) == 0) {
    note(fmt::format("this program does not know the model's loss, {}, so it reports {}", name,
                     loss_name("", model.encoding())));
    name.clear();
  }
  Notes notes;
  const Dataset examples = read_examples(
      open_data(options.files, images_for(model.encoding(), options.files, true), notes), model.encoding(),
      {.table = options.table.options(), .dtype = model.network().dtype()}, notes);
  for (const std::string& line : notes) note(line);
  const Scorer scorer(model.encoding(), find_loss(loss_name(name, model.encoding())), model.network());
  const Predict predict = predictor(model.network());
  constexpr int64_t ample_rows = 20'000;  // each column takes a pass over them
  const Importance importance = options.importance
                                    ? importance_of_columns(scorer, thinned(examples, ample_rows), predict)
                                    : Importance();
  const Metrics metrics = scorer.evaluate(examples, predict).metrics;
  if (options.json) {
    Json result = metrics.json();
    for (const auto& [column, rise] : importance) result["importance"][column] = rise;
    return print(json_line(result));
  }
  print(scorer.compare("The model", metrics, examples, scorer.guesses()));
  if (options.importance) print("With a column shuffled, the loss rises by:\n");
  for (const auto& [column, rise] : importance)
    print(fmt::format("{:>10.4f}  {}\n", rise, printable(column)));
}

void predict(const ModelOptions& options) {
  const TableOptions table = options.table.options();
  const bool as_array = options.out.ends_with(".npy");
  if (as_array && (!options.keep.empty() || options.interval > 0))
    throw UsageError("--keep and --interval need CSV output, but --out names a .npy file");
  protect_inputs(options);
  const Model model = Model::load(options.model);
  Notes notes;
  const DataSource source =
      open_data(options.files, images_for(model.encoding(), options.files, false), notes);
  const auto write_csv = [&](const Sink& sink) {
    model.write_csv(source, table, options.keep, sink, &notes, options.interval);
  };
  if (as_array) {
    write_npy(options.out, model.predict_file(source, table, &notes));
  } else if (options.out.empty()) {
    write_csv(print);
  } else {
    write_file(options.out, write_csv);
  }
  for (const std::string& line : notes) note(line);
}

void export_model(const ModelOptions& options) {
  protect_inputs(options);
  if (options.out.ends_with(".onnx")) return export_onnx(Model::load(options.model), options.out);
  if (!options.out.ends_with(".hpp"))
    throw UsageError("--to must end in .onnx, or in .hpp for a C++ header; got " + options.out);
  write_file(options.out, Model::load(options.model).export_header(options.name_space));
}

void summary(const SummaryOptions& options) {
  const NetworkPlan plan =
      options.model.empty()
          ? NetworkPlan(options.net, {parse_shape("--input", options.input),
                                      parse_shape("--output", options.output), dtype_named(options.dtype)})
          : read_model_info(options.model).plan;
  print(plan.summary() + '\n');
}

}  // namespace xtape::cli
