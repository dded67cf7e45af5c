#include <xtape/lbfgs.hpp>

#include <algorithm>
#include <deque>

#include <xtape/ops.hpp>
#include <xtape/tape.hpp>

#include "common.hpp"
#include "line_search.hpp"

namespace xtape {
namespace {

using detail::LinePoint;

double inner_product(const Tensor& a, const Tensor& b) { return sum(a * b).item(); }

Tensor as_one_vector(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> parts;
  parts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) parts.push_back(reshape(tensor, {tensor.size()}).to(DType::float64));
  return concat(parts);
}

/// The loss as a function of one float64 vector that holds all the parameters.
struct FlatLoss {
  void move_to(const Tensor& x) const {
    int64_t start = 0;
    for (const Tensor& parameter : parameters) {
      parameter.assign(
          reshape(slice(x, 0, start, start + parameter.size()), parameter.shape()).to(parameter.dtype()));
      start += parameter.size();
    }
  }

  LinePoint at(const Tensor& x) {
    move_to(x);
    ++evaluations;
    for (const Tensor& parameter : parameters) parameter.set_grad({});
    Tape tape({.higher_order = higher_order});
    const Tensor value = loss(tape);
    tape.backward(value, {.only = parameters});
    std::vector<Tensor> gradients;
    for (const Tensor& parameter : parameters) {
      gradients.push_back(parameter.grad().defined() ? detach(parameter.grad()) : zeros(parameter.shape()));
      parameter.set_grad({});
    }
    return {.loss = value.item(), .gradient = as_one_vector(gradients)};
  }

  std::vector<Tensor> parameters;
  const std::function<Tensor(Tape&)>& loss;
  bool higher_order;
  int64_t evaluations = 0;
};

/// A past step, the change that it made to the gradient, and their inner product.
struct Curvature {
  Tensor step, change;
  double product;
};

/// The two-loop recursion: minus the gradient, times the inverse Hessian that the history implies.
Tensor search_direction(const Tensor& gradient, const std::deque<Curvature>& history) {
  if (history.empty()) return gradient / -std::max(l2_norm(gradient), 1e-300);
  Tensor direction = -gradient;
  std::vector<double> alphas(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    alphas[i] = inner_product(history[i].step, direction) / history[i].product;
    direction -= alphas[i] * history[i].change;
  }
  direction *= history.back().product / inner_product(history.back().change, history.back().change);
  for (size_t i = 0; i < history.size(); ++i) {
    direction +=
        (alphas[i] - inner_product(history[i].change, direction) / history[i].product) * history[i].step;
  }
  return direction;
}

LinePoint search_along(FlatLoss& objective, const Tensor& x, LinePoint here, const Tensor& direction) {
  here.step = 0;
  here.slope = inner_product(here.gradient, direction);
  if (!(here.slope < 0)) return here;
  const auto evaluate = [&](double step) {
    LinePoint point = objective.at(x + step * direction);
    point.step = step;
    point.slope = inner_product(point.gradient, direction);
    return point;
  };
  return detail::strong_wolfe(evaluate, here, 1);
}

LBFGSResult descend(FlatLoss& objective, Tensor x, const LBFGSOptions& options) {
  LinePoint here = objective.at(x);
  if (!std::isfinite(here.loss) || !all_finite(here.gradient)) {
    fail(ErrorCode::numeric, "LBFGS", "the loss ({}) or its gradient is not finite at the start", here.loss);
  }
  LBFGSResult result;
  std::deque<Curvature> history;
  while (!result.converged && result.iterations < options.max_iterations) {
    const Tensor direction = search_direction(here.gradient, history);
    const LinePoint next = search_along(objective, x, here, direction);
    if (next.step == 0) {  // try once more, straight downhill
      result.converged = history.empty();
      history.clear();
      continue;
    }
    const Tensor step = next.step * direction, change = next.gradient - here.gradient;
    if (const double product = inner_product(step, change); product > 0)
      history.push_back({step, change, product});
    if (std::ssize(history) > options.history) history.pop_front();
    x += step;
    here = next;
    ++result.iterations;
    result.converged = amax(abs(here.gradient)).item() <= options.gradient_tolerance;
  }
  objective.move_to(x);
  result.loss = here.loss;
  result.evaluations = objective.evaluations;
  return result;
}

}  // namespace

LBFGS::LBFGS(const std::vector<Tensor>& parameters, const LBFGSOptions& options)
    : parameters_(detail::distinct("LBFGS", parameters)), options_(options) {
  detail::not_negative("LBFGS", "max_iterations", options.max_iterations);
  detail::not_negative("LBFGS", "history", options.history);
  detail::not_negative("LBFGS", "gradient_tolerance", options.gradient_tolerance);
}

LBFGSResult LBFGS::minimize(const std::function<Tensor()>& loss) {
  return run([&](Tape&) { return loss(); }, false);
}

LBFGSResult LBFGS::minimize(const std::function<Tensor(Tape&)>& loss) { return run(loss, true); }

LBFGSResult LBFGS::run(const std::function<Tensor(Tape&)>& loss, bool higher_order) {
  const NoGrad unrecorded;
  FlatLoss objective{parameters_, loss, higher_order};
  std::erase_if(objective.parameters, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  require(!objective.parameters.empty(), "LBFGS", "no parameter needs a gradient; call requires_grad(true)");
  const Tensor start = as_one_vector(objective.parameters).clone();
  try {
    return descend(objective, start, options_);
  } catch (...) {
    objective.move_to(start);
    throw;
  }
}

}  // namespace xtape
