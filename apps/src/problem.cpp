#include "problem.hpp"

#include <xtape/check.hpp>
#include <xtape/model.hpp>
#include <xtape/random.hpp>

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
  if (!o.valid.data.empty()) data.valid = o.valid.source();
  return data;
}

DataSource data_source(RunOptions& options) {
  if (options.task.empty()) return options.files.source();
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
  const DataSource source = data_source(options);
  Prepared data = prepare(source, data_options(options), model ? &model->encoding : nullptr);
  options.loss = loss_name(options.loss, data.encoding);
  if (options.net.empty()) options.net = default_network(data.encoding, options.files);
  NetworkPlan plan(options.net, {data.encoding.input, data.encoding.output, dtype_named(options.dtype)});
  return {std::move(data), std::move(plan)};
}

std::string problem_name(const RunOptions& options) {
  if (!options.task.empty()) return options.task;
  const std::filesystem::path file = options.files.data;
  return (file.extension() == ".gz" ? file.stem() : file).stem().string();
}

}  // namespace xtape::cli
