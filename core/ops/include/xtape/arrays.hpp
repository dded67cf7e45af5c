#pragma once

#include <optional>

#include <xtape/ops.hpp>

// The rest of the array vocabulary. Names, defaults and the order of arguments are PyTorch's.
namespace xtape {

// Making.

Tensor eye(int64_t size, DType dtype = DType::float32);
Tensor eye(int64_t rows, int64_t columns, DType dtype = DType::float32);
/// [..., classes] from int64 ids [...]. With -1 classes, there is one more than the largest id.
Tensor one_hot(const Tensor& ids, int64_t classes = -1, DType dtype = DType::int64);
/// These have the shape and the dtype of `x`.
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);
Tensor full_like(const Tensor& x, long double value);
Tensor rand_like(const Tensor& x);
Tensor randn_like(const Tensor& x);
/// 1 with each element's probability, and otherwise 0.
Tensor bernoulli(const Tensor& probabilities);
/// Grid i varies along axis i, as with PyTorch's `indexing="ij"`.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& coordinates);
/// The same for `auto [x, y] = meshgrid(xs, ys)`.
template <std::convertible_to<Tensor>... More>
std::array<Tensor, 1 + sizeof...(More)> meshgrid(const Tensor& first, const More&... more) {
  std::array<Tensor, 1 + sizeof...(More)> grids;
  std::ranges::move(meshgrid(std::vector<Tensor>{first, more...}), grids.begin());
  return grids;
}

// Arranging.

/// One position along an axis, which goes away. Along the first axis it is `x[position]`, and shares storage.
Tensor select(const Tensor& x, int64_t axis, int64_t position);
/// Every `select` along an axis.
std::vector<Tensor> unbind(const Tensor& x, int64_t axis = 0);
/// Parts of one size, of which the last may be shorter, or parts of the given sizes.
std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t axis = 0);
std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t axis = 0);
/// Reverses the given axes, or all.
Tensor flip(const Tensor& x, const Axes& axes = {});
/// Shifts along each axis, and what falls off the end comes back at the start. Without axes, `x` counts as
/// flat.
Tensor roll(const Tensor& x, const Shape& shifts, const Axes& axes = {});
/// Repeats the whole of `x`. The last number is for the last axis.
Tensor tile(const Tensor& x, const Shape& repeats);
/// Repeats each position, by one number or by its own from an int64 tensor. Without an axis, `x` counts as
/// flat.
Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<int64_t> axis = {});
Tensor repeat_interleave(const Tensor& x, const Tensor& repeats, std::optional<int64_t> axis = {});

enum class PadMode { constant, reflect, replicate, circular };
/// `amounts` has a pair, before and after, for the last axis, then for the one in front of it, and so on.
/// A negative amount crops.
Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts, long double value = 0);
Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts, PadMode mode, long double value = 0);

/// A matrix from its diagonal, or the diagonal of a matrix. A positive offset is above the main diagonal.
Tensor diag(const Tensor& x, int64_t offset = 0);
/// Matrices [..., n, n] from their diagonals.
Tensor diag_embed(const Tensor& x, int64_t offset = 0);
/// The two axes give way to a last one. For a batch of matrices they are -2 and -1.
Tensor diagonal(const Tensor& x, int64_t offset = 0, int64_t axis_a = 0, int64_t axis_b = 1);
/// The lower or the upper triangle of the last two axes, with zeros elsewhere.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

// Masks, which may have any dtype and count where they are not zero.

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);
/// The chosen elements, as a vector.
Tensor masked_select(const Tensor& x, const Tensor& mask);
/// int64 [count, rank]: where the elements that are not zero stand.
Tensor nonzero(const Tensor& x);
/// 0 or 1, in the dtype of `x`.
Tensor any(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor all(const Tensor& x, const Axes& axes = {}, bool keepdims = false);

// Order. NaN counts as the largest number, and equal elements keep their order.

struct Sorted {
  Tensor values, indices;
};
Sorted sort(const Tensor& x, int64_t axis = -1, bool descending = false);
Tensor argsort(const Tensor& x, int64_t axis = -1, bool descending = false);
/// The k largest or smallest, from the most extreme on.
Sorted topk(const Tensor& x, int64_t k, int64_t axis = -1, bool largest = true);
/// As `argmax`: the first minimum, or the first NaN.
Tensor argmin(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// Where each value would go in an ascending vector, or in its own row of `sorted`: before its equals, or
/// with `right` after them.
Tensor searchsorted(const Tensor& sorted, const Operand& values, bool right = false);
/// Interpolates linearly. `q` is a number from 0 to 1, or a vector of them, which becomes the first axis.
Tensor quantile(const Tensor& x, const Operand& q, const Axes& axes = {}, bool keepdims = false);

// Reductions.

Tensor cumsum(const Tensor& x, int64_t axis);
Tensor cumprod(const Tensor& x, int64_t axis);
Tensor prod(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// The square root of `var`.
Tensor stddev(const Tensor& x, const Axes& axes = {}, bool keepdims = false, double correction = 1);
/// The p-norm of the elements along the axes; p may be 0, negative or infinite.
Tensor norm(const Tensor& x, double p = 2, const Axes& axes = {}, bool keepdims = false);
/// Divides by the norm, or by `eps` where that is larger.
Tensor normalize(const Tensor& x, double p = 2, const Axes& axes = -1, double eps = 1e-12);

// Functions of one number, or of two.

/// These five have a slope of 0. `round` takes halves to the even neighbour.
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor round(const Tensor& x);
Tensor trunc(const Tensor& x);
Tensor sign(const Tensor& x);

Tensor rsqrt(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor atan2(const Operand& y, const Operand& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);
/// Python's `%` and `//`: the remainder has the sign of `b`.
Tensor remainder(const Operand& a, const Operand& b);
Tensor floor_divide(const Operand& a, const Operand& b);

/// 0 or 1, in the dtype of `x`.
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

Tensor log_sigmoid(const Tensor& x);
Tensor elu(const Tensor& x, double alpha = 1);
Tensor mish(const Tensor& x);

}  // namespace xtape
