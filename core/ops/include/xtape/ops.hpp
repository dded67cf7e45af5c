#pragma once

#include <xtape/tensor.hpp>

// The general operations. All are differentiable, broadcast as NumPy does and take negative axes.
namespace xtape {

/// An argument that is a tensor, or else a C++ number or an xtensor expression, which takes the other
/// argument's dtype.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  template <Number T>
  Operand(T number) : number_(number) {}
  /// A default argument lives until the end of the caller's statement, so `evaluated` outlasts the operation.
  template <Expression E>
  Operand(const E& expression, Tensor&& evaluated = {}) : tensor_(&evaluated), is_expression_(true) {
    evaluated = Tensor(expression);
  }

  const Tensor* tensor() const { return tensor_; }
  long double number() const { return number_; }
  bool is_expression() const { return is_expression_; }

 private:
  const Tensor* tensor_ = nullptr;
  bool is_expression_ = false;
  long double number_ = 0;  // holds every int64 and every double
};

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator-(const Tensor& x);
/// These rebind the handle to a new tensor, and so refuse a parameter; `assign` changes one in place.
inline Tensor& operator+=(Tensor& a, const Operand& b) { return a.rebind("+=", a + b); }
inline Tensor& operator-=(Tensor& a, const Operand& b) { return a.rebind("-=", a - b); }
inline Tensor& operator*=(Tensor& a, const Operand& b) { return a.rebind("*=", a * b); }
inline Tensor& operator/=(Tensor& a, const Operand& b) { return a.rebind("/=", a / b); }

Tensor pow(const Operand& base, const Operand& exponent);
Tensor minimum(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
Tensor clamp(const Tensor& x, const Operand& low, const Operand& high);
/// `a` where the condition, of any dtype, is not zero; else `b`.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
/// 0 or 1, in the operands' dtype.
Tensor less(const Operand& a, const Operand& b);
Tensor greater(const Operand& a, const Operand& b);
Tensor equal(const Operand& a, const Operand& b);
Tensor not_equal(const Operand& a, const Operand& b);
Tensor less_equal(const Operand& a, const Operand& b);
Tensor greater_equal(const Operand& a, const Operand& b);
inline Tensor operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }

Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);

Tensor sum(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor amax(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor amin(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor logsumexp(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// Divides by the count less `correction`.
Tensor var(const Tensor& x, const Axes& axes = {}, bool keepdims = false, double correction = 1);
/// The int64 position of the first maximum; over several axes, its row-major position among them.
Tensor argmax(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// The Euclidean norm of all elements as a plain number, without overflow on the way.
double l2_norm(const Tensor& x);
bool all_finite(const Tensor& x);

Tensor matmul(const Tensor& a, const Tensor& b);

/// These four share storage with `x`. One extent of a reshape may be -1.
Tensor reshape(const Tensor& x, const Shape& shape);
Tensor flatten(const Tensor& x, int64_t first_axis = 0, int64_t last_axis = -1);
Tensor squeeze(const Tensor& x, const Axes& axes = {});
Tensor unsqueeze(const Tensor& x, int64_t axis);

Tensor transpose(const Tensor& x, int64_t axis_a = -2, int64_t axis_b = -1);
Tensor permute(const Tensor& x, const Axes& order);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Tensor concat(const std::vector<Tensor>& parts, int64_t axis = 0);
/// The same without a vector, and so without a call to the heap.
Tensor concat(std::initializer_list<Tensor> parts, int64_t axis = 0);
Tensor stack(const std::vector<Tensor>& parts, int64_t axis = 0);
/// Python's `x[start:stop]` along an axis.
Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t stop);
std::vector<Tensor> chunk(const Tensor& x, int64_t count, int64_t axis = 0);
/// The axis is replaced by the axes of `index`.
Tensor index_select(const Tensor& x, int64_t axis, const Tensor& index);
Tensor gather(const Tensor& x, int64_t axis, const Tensor& index);
/// A copy of `x` with `source` added to what `index_select`, or `gather`, would pick.
Tensor index_add(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source);
Tensor scatter_add(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source);

}  // namespace xtape
