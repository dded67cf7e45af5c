#include <cmath>
#include <forward_list>
#include <ostream>

#include <xtape/extend.hpp>
#include <xtape/ops.hpp>
#include <xtape/random.hpp>

#include "internals.hpp"

namespace xtape {
namespace {

/// Makes an input a float64 leaf for a scope.
class Borrowed {
 public:
  explicit Borrowed(const Tensor& x) : x_(x), dtype_(x.dtype()), required_(x.requires_grad()) {
    x.convert(DType::float64);
    x.requires_grad(true);
  }
  ~Borrowed() {
    x_.requires_grad(required_);
    x_.convert(dtype_);
  }
  Borrowed(const Borrowed&) = delete;

 private:
  Tensor x_;
  DType dtype_;
  bool required_;
};

Shape element_at(const Shape& shape, int64_t flat) {
  Shape element = shape;
  for (int axis = shape.size() - 1; axis >= 0; flat /= shape[axis--]) element[axis] = flat % shape[axis];
  return element;
}

}  // namespace

GradcheckResult detail::gradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& function,
                                  const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  const NoGrad paused;
  // A list, since these must not move, and must end in reverse order in case an input is listed twice.
  std::forward_list<Borrowed> borrowed;
  for (const Tensor& x : inputs) {
    if (x.dtype() != DType::int64) borrowed.emplace_front(x);
  }
  // The outputs are weighted unevenly, or mistakes that cancel in a plain sum would pass. Each call gets the
  // same random numbers, so that dropout can be checked too.
  const GeneratorState generator = generator_state();
  const auto objective = [&] {
    set_generator_state(generator);
    const Tensor y = function(inputs);
    return sum(y * (0.5 + rand(y.shape(), y.dtype())));
  };

  GradcheckResult worst;
  double worst_error = -1;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Tensor& x = inputs[input];
    if (x.dtype() == DType::int64) continue;
    const Tensor analytic = [&] {
      Tape tape;
      const Tensor y = objective();
      return tape.tracks(y) ? tape.gradient(y, {x})[0] : zeros(x.shape(), x.dtype());
    }();
    for (int64_t i = 0; i < x.size(); ++i) {
      const auto shifted = [&, original = x.data<double>()[i]](double by) {
        x.mutable_data<double>()[i] = original + by;
        const double value = objective().item();
        x.mutable_data<double>()[i] = original;
        return value;
      };
      const double numeric = (shifted(options.step) - shifted(-options.step)) / (2 * options.step);
      const double claimed = analytic.data<double>()[i],
                   gap = std::abs(claimed - numeric) / (1 + std::abs(numeric));
      const double error = std::isnan(gap) ? HUGE_VAL : gap;
      if (error <= worst_error) continue;
      worst_error = error;
      worst = {error <= options.tolerance, input, element_at(x.shape(), i), claimed, numeric};
    }
  }
  set_generator_state(generator);
  worst.message = fmt::format(
      "gradcheck {}: at element {} of input {} the tape gives {:.9g} and finite differences give {:.9g}",
      worst.ok ? "passed" : "failed", worst.element, worst.input, worst.analytic, worst.numeric);
  if (!worst.ok)
    worst.message += "; check that input's gradient rule in record(), or move the input away from a kink";
  return worst;
}

std::ostream& operator<<(std::ostream& stream, const GradcheckResult& result) {
  return stream << result.message;
}

}  // namespace xtape
