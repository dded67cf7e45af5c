#include <cmath>
#include <forward_list>
#include <ostream>

#include <xtape/detail/internals.hpp>
#include <xtape/extend.hpp>
#include <xtape/ops.hpp>
#include <xtape/random.hpp>

namespace xtape {
namespace {

using CheckedFunction = std::function<Tensor(const std::vector<Tensor>&)>;

/// Makes an input a float64 constant for a scope.
class Borrowed {
 public:
  explicit Borrowed(const Tensor& x) : x_(x), dtype_(x.dtype()), required_(x.requires_grad()) {
    x.convert(DType::float64);
    x.requires_grad(false);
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

constexpr const char* float64_advice =
    "gradcheck runs the function in float64, since finite differences need the digits; make its operations "
    "work in their input's dtype, and list the float tensors that it captures among the inputs";

/// The function under test, as one number.
class CheckedSum {
 public:
  CheckedSum(const CheckedFunction& function, const std::vector<Tensor>& inputs)
      : function_(function), inputs_(inputs) {}
  ~CheckedSum() { set_generator_state(generator_); }
  CheckedSum(const CheckedSum&) = delete;

  Tensor gradient(const Tensor& x) const {
    x.requires_grad(true);
    Tape tape;
    const Tensor y = value();
    Tensor slopes = tape.tracks(y) ? tape.gradient(y, {x})[0] : zeros(x.shape(), x.dtype());
    x.requires_grad(false);
    return slopes;
  }

  double central_difference(const Tensor& x, int64_t element, double step) const {
    const auto shifted = [&](double by) {
      return with_shifted(x, element, by, [&] { return value(); }).item();
    };
    return (shifted(step) - shifted(-step)) / (2 * step);
  }

  /// Whether a disagreement comes from rounding to float32 within the function, and not from a wrong rule:
  /// the results have no more digits than that, and a step wide enough for float32 agrees with the tape.
  bool is_limited_by_float32(const Tensor& x, int64_t element, double step, double claimed) const {
    constexpr double wide_step = 1e-2, wide_tolerance = 1e-2;
    const Tensor y = with_shifted(x, element, step, [&] { return outputs().to(DType::float64).clone(); });
    return l2_norm(y - y.to(DType::float32).to(DType::float64)) == 0 &&
           disagreement(claimed, central_difference(x, element, wide_step)) <= wide_tolerance;
  }

  static double disagreement(double claimed, double numeric) {
    const double gap = std::abs(claimed - numeric) / (1 + std::abs(numeric));
    return std::isnan(gap) ? HUGE_VAL : gap;
  }

 private:
  /// Each call gets the same random numbers, so that dropout can be checked too.
  Tensor outputs() const {
    set_generator_state(generator_);
    return function_(inputs_);
  }

  /// The outputs are weighted unevenly, or mistakes that cancel in a plain sum would pass.
  Tensor value() const {
    const Tensor y = outputs();
    return sum(y * (0.5 + rand(y.shape(), y.dtype())));
  }

  template <class Compute>
  static Tensor with_shifted(const Tensor& x, int64_t element, double by, Compute compute) {
    const double original = x.data<double>()[element];
    x.mutable_data<double>()[element] = original + by;
    Tensor result = compute();
    x.mutable_data<double>()[element] = original;
    return result;
  }

  const CheckedFunction& function_;
  const std::vector<Tensor>& inputs_;
  GeneratorState generator_ = generator_state();
};

Shape element_at(const Shape& shape, int64_t flat) {
  Shape element = shape;
  for (int axis = shape.size() - 1; axis >= 0; flat /= shape[axis--]) element[axis] = flat % shape[axis];
  return element;
}

GradcheckResult compare_slopes(const CheckedFunction& function, const std::vector<Tensor>& inputs,
                               const GradcheckOptions& options) {
  const NoGrad paused;
  // A list, since these must not move, and must end in reverse order in case an input is listed twice.
  std::forward_list<Borrowed> borrowed;
  for (const Tensor& x : inputs) {
    if (x.dtype() != DType::int64) borrowed.emplace_front(x);
  }
  const CheckedSum checked(function, inputs);

  GradcheckResult worst;
  double worst_error = -1;
  int64_t worst_element = 0;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Tensor& x = inputs[input];
    if (x.dtype() == DType::int64) continue;
    const Tensor analytic = checked.gradient(x);
    for (int64_t i = 0; i < x.size(); ++i) {
      const double claimed = analytic.data<double>()[i],
                   numeric = checked.central_difference(x, i, options.step);
      const double error = CheckedSum::disagreement(claimed, numeric);
      if (error <= worst_error) continue;
      worst_error = error;
      worst_element = i;
      worst = {error <= options.tolerance, input, element_at(x.shape(), i), claimed, numeric};
    }
  }
  worst.message = fmt::format(
      "gradcheck {}: at element {} of input {} the tape gives {:.9g} and finite differences give {:.9g}",
      worst.ok ? "passed" : "failed", worst.element, worst.input, worst.analytic, worst.numeric);
  if (worst.ok) return worst;
  worst.message +=
      checked.is_limited_by_float32(inputs[worst.input], worst_element, options.step, worst.analytic)
          ? fmt::format("; the function rounds to float32, but {}", float64_advice)
          : "; check that input's gradient rule in record(), or move the input away from a kink";
  return worst;
}

}  // namespace

GradcheckResult detail::gradcheck(const CheckedFunction& function, const std::vector<Tensor>& inputs,
                                  const GradcheckOptions& options) {
  try {
    return compare_slopes(function, inputs, options);
  } catch (const Error& error) {
    // An error about float32 goes on to advise converting a tensor, which the caller gave in the right dtype.
    const std::string_view cause = error.message().substr(0, error.message().find(';'));
    if (cause.find("float32") == std::string_view::npos) throw;
    fail(ErrorCode::constraint, "gradcheck", "the function works only in float32 ({}), but {}", cause,
         float64_advice);
  }
}

std::ostream& operator<<(std::ostream& stream, const GradcheckResult& result) {
  return stream << result.message;
}

}  // namespace xtape
