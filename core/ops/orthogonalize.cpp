#include <xtape/ops.hpp>

#include "common.hpp"

// An iteration is x = P · x, where P = a + b · G + c · G² and G = x · xᵀ. The next G is then P · G · P, so a
// few iterations can run on G alone, and x be multiplied by all their P at once. That saves work twice over:
// G has the size of x's shorter side, and all these matrices are polynomials in the first G, so their
// products are symmetric, and only half of each is computed.
namespace xtape {
namespace {

/// Each iteration on G alone makes its rounding errors a² times as large, so it is soon made afresh from x.
constexpr int64_t iterations_together = 3;

template <class T>
kernels::Matrix<T> matrix_of(const Tensor& x) {
  return {raw<T>(x), x.shape()[1]};
}

/// a [n, depth] · b [depth, n], which is known to be symmetric: strips of columns from the diagonal down, and
/// their mirror images.
template <class T>
Tensor symmetric_product(int64_t n, int64_t depth, kernels::Matrix<const T> a, kernels::Matrix<const T> b) {
  // With 8 strips, 9/16 of the whole is computed. Narrower ones would use each row of a too briefly.
  constexpr int64_t most_strips = 8, widest_unit = 32;
  const int64_t unit = std::min(float_loops<T>().panel_width, widest_unit),
                width = divide_up(n, most_strips * unit) * unit, strips = divide_up(n, width);
  Tensor out = empty({n, n}, dtype_of<T>);
  const kernels::Matrix<T> c = matrix_of<T>(out);
  share_each(strips, discounted_for_weights(cost::product<T>(n, n, depth) / 2), [&](int64_t number) {
    // Long and short strips take turns, so that any run of them is a fair share.
    const int64_t first = (number % 2 == 0 ? number / 2 : strips - 1 - number / 2) * width,
                  last = std::min(first + width, n);
    multiply<T>({n - first, last - first, depth, a.from(first), b.from(0, first), c.from(first, first)},
                Precision::float32);
    if (last == n) return;
    const kernels::Matrix<const T> below = c.from(last, first).transposed();
    loops<T>().zip(kernels::Zip::copy, last - first, n - last, c.from(first, last), &below);
  });
  return out;
}

template <class T>
Tensor times(const Tensor& a, const Tensor& b) {
  return symmetric_product<T>(a.shape()[0], a.shape()[0], matrix_of<T>(a), matrix_of<T>(b));
}

template <class T>
Tensor plus_on_diagonal(Tensor square, double number) {
  for (int64_t i = 0; i < square.shape()[0]; ++i) row_at<T>(square, i)[i] += number;
  return square;
}

/// What some iterations multiply x by, given its G.
template <class T>
Tensor factor_of(Tensor gram, int64_t iterations, const MuonStep& step) {
  Tensor factor;
  for (int64_t i = 1; i <= iterations; ++i) {
    const Tensor p = plus_on_diagonal<T>(times<T>(gram, plus_on_diagonal<T>(step.c * gram, step.b)), step.a);
    factor = i == 1 ? p : times<T>(p, factor);
    if (i < iterations) gram = times<T>(p, times<T>(gram, p));
  }
  return factor;
}

template <class T>
Tensor iterated(const Tensor& x, int64_t iterations, const MuonStep& step) {
  const int64_t rows = x.shape()[0], columns = x.shape()[1];
  const kernels::Matrix<const T> elements = matrix_of<T>(x);
  const bool tall = rows > columns;  // then everything is mirrored: G = xᵀ · x, and x = x · P
  const Tensor factor =
      factor_of<T>(tall ? symmetric_product<T>(columns, rows, elements.transposed(), elements)
                        : symmetric_product<T>(rows, columns, elements, elements.transposed()),
                   iterations, step);
  Tensor out = empty(x.shape(), x.dtype());
  multiply<T>({rows, columns, std::min(rows, columns), matrix_of<T>(tall ? x : factor),
               matrix_of<T>(tall ? factor : x), matrix_of<T>(out)},
              Precision::float32);
  return out;
}

}  // namespace

Tensor orthogonalized(const Tensor& x, const MuonStep& step) {
  Tensor result = x;
  for (int64_t done = 0; done < step.iterations && x.size() > 0; done += iterations_together) {
    const int64_t iterations = std::min(iterations_together, step.iterations - done);
    result = with_float(x.dtype(), [&]<class T>(T) { return iterated<T>(result, iterations, step); });
  }
  return result;
}

}  // namespace xtape
