#include <cfloat>

#include <xtape/arrays.hpp>
#include <xtape/detail/learner.hpp>
#include <xtape/lbfgs.hpp>

#include "recipe.hpp"
#include "rows.hpp"

namespace xtape::recipes {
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

/// A few rows cannot tell the shares exactly, so they are drawn toward this blend, as if by so many more.
struct Prior {
  double of_layers = 0.5, rows = 2;
};

/// What each of the two paths adds to the outputs for some rows.
struct Blend {
  Batch rows;
  Tensor origin, of_layers, of_linear;

  Tensor outputs(const Tensor& shares) const {
    return origin + shares[0] * of_layers + shares[1] * of_linear;
  }
  Blend take(const Tensor& index) const {
    const Batch answers{.y = rows.y, .others = rows.others};
    return {answers.take(std::span(index.data<int64_t>(), index.size())), origin[index], of_layers[index],
            of_linear[index]};
  }

  /// Each is between 0 and 2.
  Tensor best_shares(const Prior& prior, const Criterion& criterion) const {
    const Tensor centre = Tensor({prior.of_layers, 1 - prior.of_layers}, {2}).to(origin.dtype());
    const Tensor logits = parameter(log(centre / (2 - centre)));
    // Cross-entropy is in nats already, and a squared error is in about as many once it is divided by itself.
    const double unit =
        rows.y.dtype() == DType::int64 ? 1 : criterion(outputs(centre), rows).item() + FLT_MIN;
    LBFGS({logits}, {.max_iterations = 20, .gradient_tolerance = 1e-4}).minimize([&] {
      const Tensor shares = 2 * sigmoid(logits), strayed = shares - centre;
      return criterion(outputs(shares), rows) / unit +
             prior.rows / rows.y.shape()[0] * sum(strayed * strayed);
    });
    return 2 * sigmoid(logits);
  }
};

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
                               count > 1 ? count : usual_folds, relative_ ? Toward::zero : Toward::the_mean);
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
  const Tensor origin = relative_ ? outputs_with(0, 0) : zeros({unseen.x.shape()[0], 1}, unseen.x.dtype());
  const Tensor of_layers = outputs_with(1, 0) - origin, of_linear = outputs_with(0, 1) - origin;
  const Blend whole{unseen, origin, of_layers, of_linear};
  // A series' windows overlap, so they count for less, and its line is the safer guide to the future.
  const Prior prior = relative_ ? Prior{.of_layers = 0.25, .rows = 2.0 * encoding.horizon} : Prior();
  const int64_t count = std::ssize(paths_);
  // The shares suit one member. The mean of several is right more often, so its logits may be larger.
  const double logit_scale = encoding.classifies() && count > 1 ? 1.1 : 1;
  for (int64_t fold = 0; fold < count; ++fold) {
    // Chosen without the member's own fold, so that its score there stays honest.
    const Tensor others = count > 1 ? nonzero(not_equal(remainder(unseen["group"], count), fold)) : Tensor();
    const Blend used = others.defined() && others.size() > 0 ? whole.take(flatten(others)) : whole;
    const Tensor shares = used.best_shares(prior, criterion);
    paths_[fold]->shares.assign(shares * Tensor({logit_scale, 1.0}, {2}).to(shares.dtype()));
    if (std::ranges::any_of(encoding.targets, &Feature::knee))
      paths_[fold]->shift.assign(shifts_to_the_mean(used.rows.y - used.outputs(shares), encoding));
  }
}

void LinearPaths::set_shares(double layers, double linear) const {
  for (LinearPath* path : paths_) {
    path->shares.assign(Tensor({layers, linear}, {2}).to(path->shares.dtype()));
    path->shift.assign(zeros_like(path->shift));
  }
}

}  // namespace xtape::recipes
