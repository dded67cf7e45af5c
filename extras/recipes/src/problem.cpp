#include <fmt/format.h>

#include <xtape/check.hpp>
#include <xtape/detail/learner.hpp>
#include <xtape/detail/numerals.hpp>
#include <xtape/detail/run_options.hpp>
#include <xtape/model.hpp>
#include <xtape/random.hpp>

#include "recipe.hpp"

namespace xtape::recipes {
namespace {

/// Asked before the data is read, so before there can be a plan. `number_embedding` is another layer.
bool calls_embedding(const std::string& net) {
  for (size_t at = 0; (at = net.find("embedding(", at)) != std::string::npos; ++at)
    if (!std::string_view(net).substr(0, at).ends_with("number_")) return true;
  return false;
}

DataOptions data_options(const RunOptions& o) {
  DataOptions data{.targets = o.targets,
                   .ignore = o.ignore,
                   .numeric = o.numeric,
                   .categorical = o.categorical,
                   .window = o.window,
                   .horizon = o.horizon,
                   .context = o.context,
                   .table = o.table.options(),
                   .valid_fraction = o.valid_fraction,
                   .seed = static_cast<uint64_t>(o.seed),
                   .dtype = dtype_named(o.dtype),
                   .group = o.group,
                   .weight = o.weight,
                   .series = o.series,
                   .known = o.known};
  if (!o.loss.empty()) data.classify = find_loss(o.loss).predicts == Predicts::classes;
  if (!o.net.empty()) data.ids = calls_embedding(o.net);
  return data;
}

DataSource data_source(RunOptions& options, const Encoding* given, Notes& notes) {
  const ImageOptions images =
      given ? images_for(*given, options.files, true) : ImageOptions{.longest_side = options.image_size};
  if (options.task.empty()) return open_data(options.files, images, notes);
  const Task& task = tasks().at(options.task);
  if (options.loss.empty()) options.loss = task.loss;
  if (options.net.empty()) options.net = task.net;
  manual_seed(~static_cast<uint64_t>(options.seed));  // not the stream that the weights are drawn from
  return {.tensors = task.generate()};
}

void inherit_options(RunOptions& options, ModelInfo& model) {
  if (options.net.empty()) options.net = model.plan.description();
  if (options.dtype.empty()) options.dtype = to_string(model.plan.dtype());
  if (options.loss.empty()) options.loss = model.extra["loss"];
  const int64_t folds = detail::parse_number<int64_t>(model.extra["folds"]).value_or(1);
  if (options.folds != RunOptions::unset && options.folds != folds)
    throw UsageError(fmt::format("--folds must be the model's, which is {}", folds));
  options.folds = folds;
}

/// Folds score every row of a table. A forecast is tested only by rows that come after its training.
void choose_split(RunOptions& options, bool is_series) {
  unless_set(options.folds, options.net.empty() && !options.targets.empty() ? usual_folds : 1);
  if (options.valid_fraction != RunOptions::unset) return;
  options.refits = is_series && options.valid.data.empty();
  options.valid_fraction = options.folds > 1 && !is_series ? 0 : DataOptions().valid_fraction;
}

/// With folds, the description becomes an ensemble of them, unless it is one.
NetworkPlan plan_network(RunOptions& options, const Encoding& encoding) {
  const NetworkOptions shapes{encoding.input, encoding.output, dtype_named(options.dtype)};
  NetworkPlan plan(options.net, shapes);  // so that an error has the line and column that the user wrote
  const std::vector<LayerPlan>& layers = plan.layers();
  const bool is_ensemble = layers.size() == 1 && layers[0].operation == "ensemble";
  if (options.folds == 1 || (is_ensemble && layers[0].integer("count") == options.folds)) return plan;
  const bool may_end_in_comment = options.net.find('#') != std::string::npos;
  options.net = fmt::format("ensemble({}, {}{})", options.folds, options.net, may_end_in_comment ? "\n" : "");
  return {options.net, shapes};
}

}  // namespace

Problem load_problem(RunOptions& options, const std::string& inherit) {
  std::optional<ModelInfo> model;
  if (!inherit.empty()) inherit_options(options, model.emplace(read_model_info(inherit)));
  const Encoding* given = model ? &model->encoding : nullptr;
  const bool chooses_folds = options.folds == RunOptions::unset;
  choose_split(options, given ? given->kind == DataKind::series : options.window > 0);
  Notes notes;
  const DataSource source = data_source(options, given, notes);
  DataOptions reading = data_options(options);
  if (!options.valid.data.empty()) {
    const Shape trained = source.images ? source.images->pixels.shape : Shape{0};
    reading.valid = open_data(options.valid, {.shape = Shape(trained.begin() + 1, trained.end())}, notes);
  }
  Prepared data = prepare(source, reading, given);
  data.notes.insert(data.notes.begin(), notes.begin(), notes.end());
  options.loss = loss_name(options.loss, data.encoding);
  if (options.net.empty()) options.net = default_network(data, options.files);
  if (chooses_folds && options.folds > 1) options.folds = default_folds(data);
  Dataset choosing = choosing_rows(options, data, chooses_folds);
  NetworkPlan plan = plan_network(options, data.encoding);
  return {std::move(data), std::move(plan), std::move(choosing)};
}

std::string problem_name(const RunOptions& options) {
  if (!options.task.empty()) return options.task;
  std::filesystem::path file = std::filesystem::path(options.files.data).lexically_normal();
  if (!file.has_filename()) file = file.parent_path();  // a folder, written with its slash
  return (file.extension() == ".gz" ? file.stem() : file).stem().string();
}

}  // namespace xtape::recipes
