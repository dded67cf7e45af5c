#include "linear_paths.hpp"

#include <cfloat>

#include <xtape/arrays.hpp>
#include <xtape/lbfgs.hpp>

#include "linear_model.hpp"
#include "table_recipe.hpp"

namespace xtape::cli {
namespace {

template <class Layer>
Layer* only_layer(Module& module) {
  auto* layers = dynamic_cast<Sequential*>(&module);
  return layers && layers->size() == 1 ? dynamic_cast<Layer*>(&(*layers)[0]) : nullptr;
}

/// A series as a regression of changes on changes. The seasons of its dates are left to the layers: a line
/// would take them in once for each row of the window.
Batch as_changes(Batch batch, const Relative& relative, const Encoding& encoding) {
  const auto [inputs, origin, unit] = relative.frame(batch.x);
  const int64_t rows = inputs.shape()[0], targets = relative.units.size();
  const Tensor seen = ones({inputs.shape()[1] / encoding.input[1]}, inputs.dtype());
  if (const Feature* time = time_input(encoding)) {
    for (int64_t i = targets; i < std::min(targets + time->width() - 1, seen.size()); ++i)
      seen[i].assign(zeros({}, seen.dtype()));
  }
  batch.x = inputs * tile(seen, {encoding.input[1]});
  batch.y = flatten((reshape(batch.y, {rows, -1, targets}) - origin) / unit, 1);
  // An error still counts in the series' own units.
  const Tensor sizes = mean(flatten(broadcast_to(pow(unit / relative.units, 2), origin.shape()), 1), 1);
  batch.others["weight"] = batch.others.contains("weight") ? batch["weight"] * sizes : sizes;
  return batch;
}

/// A fit to logarithms aims at the median. This much more aims it at the mean (Duan's smearing, 1983).
Tensor shifts_to_the_mean(const Tensor& errors, const Encoding& encoding) {
  std::vector<double> shifts;
  for (int64_t t = 0; const Feature& target : encoding.targets) {
    const Tensor of_logarithms = target.scale * select(errors, 1, t++);
    shifts.push_back(target.knee > 0
                         ? (logsumexp(of_logarithms).item() - std::log(of_logarithms.size())) / target.scale
                         : 0);
  }
  return Tensor(shifts, {shifts.size()}).to(errors.dtype());
}

}  // namespace

Batch weighted(Batch batch, const Criterion& criterion) {
  if (Tensor weights = criterion.weights_of(batch); weights.defined())
    batch.others["weight"] = std::move(weights);
  return batch;
}

LinearPaths::LinearPaths(Network& network, Ensemble* members, const Encoding& encoding) {
  for (int64_t fold = 0; fold < (members ? members->size() : 1) && encoding.has_columns(); ++fold) {
    Module& member = members ? (*members)[fold] : network;
    auto* relative = only_layer<Relative>(member);
    auto* path = only_layer<LinearPath>(relative ? *relative : member);
    if (!path || (!relative && encoding.kind == DataKind::series)) return;  // the members are all alike
    if (fold == 0) relative_ = relative;
    paths_.push_back(path);
  }
}

Ensemble LinearPaths::fit(const Batch& sample, const Encoding& encoding, const Criterion& criterion) const {
  const Batch rows = weighted(sample, criterion);
  const int64_t count = std::ssize(paths_);
  Ensemble models = fit_linear(relative_ ? as_changes(rows, *relative_, encoding) : rows, encoding.output[1],
                               count > 1 ? count : usual_folds);
  for (int64_t path = 0; path < count && models.size() > 0; ++path) {
    // A lone network takes the mean of the folds' models.
    for (const char* name : {"weight", "bias"}) {
      std::vector<Tensor> chosen;
      for (int64_t fold = path; fold < models.size(); fold += count)
        chosen.push_back(models[fold].tensor(name));
      paths_[path]->linear.tensor(name).assign(mean(stack(chosen), 0));
    }
  }
  return models;
}

void LinearPaths::set_aside() const {
  set_shares(1, 0);
  for (LinearPath* path : paths_) path->linear.freeze();
}

void LinearPaths::blend(const Batch& unseen, const Predict& predict, const Encoding& encoding,
                        const Criterion& criterion) const {
  const auto outputs_with = [&](double layers, double linear) {
    set_shares(layers, linear);
    return predict(unseen);
  };
  const Tensor origin = relative_ ? outputs_with(0, 0) : zeros({}, unseen.x.dtype());
  const Tensor of_layers = outputs_with(1, 0) - origin, of_linear = outputs_with(0, 1) - origin;
  const Tensor choice = parameter(full({2}, -std::log(3.0), origin.dtype()));  // both shares start at a half
  const auto shares = [&] { return 2 * sigmoid(choice); };
  const auto blended = [&](const Tensor& s) { return origin + s[0] * of_layers + s[1] * of_linear; };
  // Cross-entropy is in nats already, and a squared error is in about as many once it is divided by itself.
  const double unit = encoding.classifies() ? 1 : criterion(blended(shares()), unseen).item() + FLT_MIN;
  // A few rows cannot tell the shares exactly, so they are drawn toward an even blend. A series' windows
  // overlap, so they count for less, and its line is the safer guide to the future.
  const Tensor prior = (relative_ ? Tensor({0.25, 0.75}, {2}) : Tensor({0.5, 0.5}, {2})).to(origin.dtype());
  const double pull = 2.0 * std::max<int64_t>(encoding.horizon, 1) / unseen.x.shape()[0];
  LBFGS({choice}, {.max_iterations = 30}).minimize([&] {
    const Tensor s = shares();
    return criterion(blended(s), unseen) / unit + pull * sum((s - prior) * (s - prior));
  });
  const Tensor chosen = shares();
  // The shares suit one member. The mean of several is right more often, so its logits may be bolder.
  const double boldness = encoding.classifies() && paths_.size() > 1 ? 1.1 : 1;
  set_shares(boldness * chosen[0].item(), chosen[1].item());
  if (std::ranges::none_of(encoding.targets, &Feature::knee)) return;
  const Tensor shifts = shifts_to_the_mean(unseen.y - blended(chosen), encoding);
  for (LinearPath* path : paths_) path->shift.assign(shifts);
}

void LinearPaths::set_shares(double layers, double linear) const {
  for (LinearPath* path : paths_) {
    path->shares.assign(Tensor({layers, linear}, {2}).to(path->shares.dtype()));
    path->shift.assign(zeros_like(path->shift));
  }
}

}  // namespace xtape::cli
