#include "problem.hpp"

#include <xtape/check.hpp>
#include <xtape/model.hpp>
#include <xtape/random.hpp>

#include "data_files.hpp"
#include "recipe.hpp"
#include "tasks.hpp"

namespace xtape::cli {
namespace {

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
                   .dtype = dtype_named(o.dtype)};
  if (!o.loss.empty()) data.classify = find_loss(o.loss).predicts == Predicts::classes;
  if (!o.net.empty()) data.ids = o.net.find("embedding(") != std::string::npos;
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

}  // namespace

Problem load_problem(RunOptions& options, const std::string& inherit) {
  std::optional<ModelInfo> model;
  if (!inherit.empty()) {
    model = read_model_info(inherit);
    if (options.net.empty()) options.net = model->plan.description();
    if (options.dtype.empty()) options.dtype = to_string(model->plan.dtype());
    if (options.loss.empty()) options.loss = model->extra["loss"];
  }
  const Encoding* given = model ? &model->encoding : nullptr;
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
  NetworkPlan plan(options.net, {data.encoding.input, data.encoding.output, dtype_named(options.dtype)});
  return {std::move(data), std::move(plan)};
}

std::string problem_name(const RunOptions& options) {
  if (!options.task.empty()) return options.task;
  std::filesystem::path file = std::filesystem::path(options.files.data).lexically_normal();
  if (!file.has_filename()) file = file.parent_path();  // a folder, written with its slash
  return (file.extension() == ".gz" ? file.stem() : file).stem().string();
}

}  // namespace xtape::cli
