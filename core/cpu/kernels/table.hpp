#pragma once

#include <cstdint>
#include <type_traits>

#include <xtape/detail/formulas.hpp>

// The hot loops' interface. kernels.cpp is compiled once for each instruction set and exports one Table.
// A kernel sees pointers and sizes, assumes no alignment, runs on one thread, and neither throws nor
// allocates. This header must give the linker no function to share between the sets.
namespace xtape::kernels {

/// Element (i, j) is `data[i * row_stride + j * column_stride]`.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  [[gnu::always_inline]] T* at(int64_t i, int64_t j = 0) const {
    return data + i * row_stride + j * column_stride;
  }
  [[gnu::always_inline]] Matrix from(int64_t i, int64_t j = 0) const {
    return {at(i, j), row_stride, column_stride};
  }
  [[gnu::always_inline]] Matrix transposed() const { return {data, column_stride, row_stride}; }
  [[gnu::always_inline]] operator Matrix<const T>() const { return {data, row_stride, column_stride}; }
};

/// `chain(g, slope)` is their product, but zero wherever the slope is, even if g is infinite.
enum class Zip {
  add,
  subtract,
  multiply,
  divide,
  power,
  minimum,
  maximum,
  less,
  greater,
  equal,
  less_equal,
  not_equal,
  chain,
  where,
  copy
};
enum class Reduce { sum, sum_of_squares, product, maximum, minimum };
enum class Elementary { floor, ceil, round, trunc, sign, expm1, tan, asin, acos, atan, sinh, cosh };

/// What a product multiplies: its operands as they are, or rounded to bfloat16, which is for floats only.
/// The last needs a processor with `avx512_bf16`, and gives the same results as the one before.
enum class Operands { exact, bfloat16, bfloat16_in_hardware };
/// Packed, two rounded numbers take the room of one.
[[gnu::always_inline]] constexpr int64_t packed_depth(Operands operands, int64_t depth) {
  return operands == Operands::exact ? depth : (depth + 1) / 2;
}

/// c [m, n] = a [m, k] · b [k, n], plus a bias row or, with `accumulate`, plus what c holds.
/// One stride of a and of b, and the column stride of c, must be 1.
template <class T>
struct Product {
  int64_t m, n, k;
  Matrix<const T> a, b;
  Matrix<T> c;
  const T* bias = nullptr;
  bool accumulate = false;
  bool a_is_packed = false;  // by `pack_rows`; the product must then not be thin
};
/// A product goes through b this many columns at a time, and may pack a anew each time.
constexpr int64_t block_width = 256;
/// Up to this many rows or columns, a product may take another route and so round differently.
constexpr int64_t thin_product = 3;
constexpr int64_t product_scratch_bytes = 360 * 1024;
/// A row of a `packed_product` must fit in the scratch memory.
constexpr int64_t deepest_packed_product = product_scratch_bytes / sizeof(float);

/// A Product whose a and c are reached through tables of offsets: a(i, p) is `a[a_rows[i] + a_columns[p]]`,
/// and row i of c starts at `c + c_rows[i]`. The rows of c may overlap if it accumulates. k must be positive.
template <class T>
struct WindowProduct {
  int64_t m, n, k;
  const T* a;
  const int64_t *a_rows, *a_columns;
  Matrix<const T> b;
  T* c;
  const int64_t* c_rows;
  const T* bias = nullptr;
  bool accumulate = false;
};

/// Tap p of window i is the pixel at `x + starts[i] + tap_offsets[p]`, and the first offset is 0.
template <class T>
struct WindowMaxima {
  int64_t windows, channels, taps;
  const T* x;
  const int64_t *starts, *tap_offsets;
  T* maxima;
  T* winners;  // null, or for each maximum the number of its tap
};

/// Row i of a part is row `positions[i]` of a whole.
struct Picks {
  int64_t count, width;
  const int64_t* positions;
};

struct RandomKey {
  uint32_t words[4];
};
/// Random words are made a group at a time.
constexpr int64_t random_group = 128;

/// An element is dropped if its own 16 random bits are below the threshold; at 0 none is.
struct DropoutMask {
  RandomKey key = {};
  uint32_t threshold = 0;
  double scale = 1;
};

template <class T>
struct Norm {
  int64_t rows, width;
  bool centered;  // layer norm; else RMS norm
  T eps;
  const T* x;
  const T* weight;  // may be null
};

/// Rows of x less each column's mean and, unless it is null, the same rows of a gradient.
template <class T>
struct Centered {
  int64_t rows, width;
  const T *x, *mean, *g;
};

/// Attention takes this many queries at a time, a multiple of every SIMD width.
constexpr int64_t query_block = 32;

/// One head of one sequence. Its dropout draws are laid out [query block, key, query within the block].
template <class T>
struct Head {
  int64_t queries, keys, visible_keys, width, value_width;
  Matrix<const T> q, k, v, mask;  // the mask's data may be null
  Operands operands;
  bool causal;
  int64_t first_query;  // if causal, query i sees keys 0 to first_query + i
  DropoutMask dropout;
  int64_t first_draw;
  int64_t part, parts;  // a call takes every `parts`-th block of queries, from number `part` on
  T* kept;              // null, or where the weights stay for the backward pass, before dropout and after it
};
[[gnu::always_inline]] inline int64_t kept_per_query(int64_t keys, const DropoutMask& dropout) {
  return dropout.threshold ? 2 * keys : keys;
}
/// `query_block` times this many elements.
[[gnu::always_inline]] inline int64_t attention_scratch_rows(int64_t keys, int64_t width) {
  return 3 * keys + width;
}

/// One position of some sequences in a GRU or an LSTM, with a row for each sequence. On the way back the
/// state, `from_state` and `output` are gradients, and the gates are replaced by theirs.
template <class T>
struct CellStep {
  bool is_lstm;
  int64_t rows, width, position;
  const int64_t* lengths;  // may be null
  Matrix<T> hidden, cell;  // the state, which is updated in place
  Matrix<T> from_state;    // the hidden state's share of the gates
  Matrix<T> gates;         // the input's share, which is replaced by the gates' values
  Matrix<T> output;
  // Kept for the way back: the hidden state before the step; and an LSTM's cell before it, or the state's
  // share of a GRU's candidate, which in turn is replaced by its gradient.
  Matrix<T> previous, extra;
};

template <class T>
struct SgdConstants {
  T lr, momentum, weight_decay, gradient_scale;
  bool nesterov;
};

template <class T>
struct AdamConstants {
  T step_size, beta1, new_share1, beta2, new_share2, correction2, eps, weight_decay, shrink, gradient_scale;
};

/// For float, double and int64_t.
template <class T>
struct Loops {
  /// Element-wise over a block. Inputs' column strides are 0 or 1, except that `copy` takes any.
  void (*zip)(Zip, int64_t rows, int64_t columns, const Matrix<T>& out, const Matrix<const T>* inputs);
  /// One result for each row, or for each column.
  void (*reduce_rows)(Reduce, int64_t rows, int64_t columns, Matrix<const T> x, T* out);
  void (*reduce_columns)(Reduce, int64_t rows, int64_t columns, Matrix<const T> x, T* out);
  void (*take_rows)(const Picks&, const T* whole, T* part);
  /// Adds the part's rows to those that they were picked from, within `first` to `last`.
  void (*add_rows)(const Picks&, const T* part, int64_t first, int64_t last, T* whole);
};

/// For float and double.
template <class T>
struct FloatLoops {
  using Map = void (*)(const void* formula, int64_t count, const T* x, T* value, T* slope);
  /// In the order of `formulas::All`. `slope` may be null, and `value` may be `x`.
  Map map[formulas::All::size];
  void (*elementary)(Elementary, int64_t count, const T* x, T* out);
  void (*product)(Operands, const Product<T>&, T* scratch);
  /// Lays a out as rows [rows, packed_depth].
  void (*pack_rows)(Operands, int64_t rows, int64_t depth, Matrix<const T> a, Matrix<T> packed);
  /// Lays b out as panels [packed_depth, panel_width], for `packed_product`, whose a must have contiguous
  /// rows.
  int64_t panel_width;
  void (*pack)(Operands, int64_t depth, int64_t width, Matrix<const T> b, T* packed);
  void (*packed_product)(Operands, const Product<T>&, T* scratch);
  void (*cell_step)(const CellStep<T>&);
  void (*cell_step_backward)(const CellStep<T>&);
  void (*window_product)(const WindowProduct<T>&, T* scratch);
  /// The same with an a for each column of c: that of column j lies j elements further on.
  void (*channel_product)(const WindowProduct<T>&);
  void (*window_maxima)(const WindowMaxima<T>&);
  /// out = x · mask from draw `first` on; `also`, if any, is multiplied in place.
  void (*dropout)(const DropoutMask&, int64_t first, int64_t count, const T* x, T* out, T* also);
  /// The logarithm, or else `scale` times the softmax. `log_sums`, if any, gets each row's maximum and the
  /// log of its sum of exp(x - maximum).
  void (*softmax)(bool logarithm, int64_t rows, int64_t width, const T* x, T scale, T* out, T* log_sums);
  void (*softmax_backward)(bool logarithm, int64_t rows, int64_t width, const T* y, const T* g, T* dx);
  /// `moments` holds each row's mean and inverse deviation. The bias may be null.
  void (*norm)(const Norm<T>&, const T* bias, T* out, T* moments);
  void (*norm_backward)(const Norm<T>&, const T* moments, const T* g, T* dx, T* dweight, T* dbias);
  /// Each column's sum of (x - mean) · g or, without g, of (x - mean)².
  void (*column_products)(const Centered<T>&, T* out);
  /// (x - mean) · scale + shift + g · g_scale. `out` may be g.
  void (*column_affine)(const Centered<T>&, const T* scale, const T* shift, const T* g_scale, T* out);
  void (*attention)(const Head<T>&, Matrix<T> out, T* scratch, T* product_scratch);
  void (*attention_backward)(const Head<T>&, Matrix<const T> g, Matrix<T> dq, Matrix<T> dk, Matrix<T> dv,
                             T* scratch, T* product_scratch);
  /// x = kept · x + added · y.
  void (*blend)(int64_t count, T kept, T* x, T added, const T* y);
  void (*sgd)(const SgdConstants<T>&, int64_t count, T* parameter, const T* g, T* velocity);
  void (*adam)(const AdamConstants<T>&, int64_t count, T* parameter, const T* g, T* first, T* second);
};

struct Table : Loops<float>, Loops<double>, Loops<int64_t>, FloatLoops<float>, FloatLoops<double> {
  void (*random_words)(const RandomKey&, int64_t group, uint32_t* out);
  void (*round_to_bfloat16)(int64_t count, const float* x, float* out);
};

}  // namespace xtape::kernels
