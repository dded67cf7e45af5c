#include "columns.hpp"

namespace xtape {
namespace {

// These decide the order of a sum, so a change to one changes the last bits of training.
constexpr int64_t column_block_rows = 64;
/// An image's few channels make loops too short for SIMD, so rows are joined up to this width.
constexpr int64_t joined_width = 256;
/// Joining costs a copy of each statistic, which takes enough rows to pay off.
constexpr int64_t least_joined_rows = 16;
constexpr int64_t least_joined_elements = 32 * 1024;

/// Null for an undefined tensor.
template <class T>
T* element_at(const Tensor& x, int64_t position) {
  return x.defined() ? raw<T>(x) + position : nullptr;
}

}  // namespace

ColumnPasses::ColumnPasses(const Tensor& x, const Shape& per_column)
    : x_(x), per_column_(per_column), examples_(per_column.size() == 2 ? per_column[0] : 1) {
  const int64_t rows = rows_of(x) / examples_, channels = per_column.back();
  if (x.size() >= least_joined_elements) {
    joined_ = std::max<int64_t>(std::min(joined_width / channels, rows / least_joined_rows), 1);
    while (rows % joined_ != 0) --joined_;
  }
  rows_ = rows / joined_;
  width_ = channels * joined_;
  blocks_ = divide_up(rows_, column_block_rows);
}

template <class Body>
void ColumnPasses::each_block(Body body) const {
  with_float(x_.dtype(), [&]<class T>(T type) {
    share_each(examples_ * blocks_, cost::arithmetic.of<T>(x_.size()), [&](int64_t number) {
      const int64_t example = number / blocks_, row = number % blocks_ * column_block_rows;
      body(type, Block{number, std::min(column_block_rows, rows_ - row), (example * rows_ + row) * width_,
                       example * width_});
    });
  });
}

template <class T>
kernels::Centered<T> ColumnPasses::centered(const Block& block, const Tensor& mean, const Tensor& g) const {
  return {block.rows, width_, raw<T>(x_) + block.first, raw<T>(mean) + block.first_column,
          element_at<T>(g, block.first)};
}

Tensor ColumnPasses::widened(const Tensor& per_column) const {
  if (joined_ == 1 || !per_column.defined()) return per_column;
  const int64_t channels = per_column_.back();
  return broadcast_to(Internals::view(per_column, {examples_, 1, channels}), {examples_, joined_, channels});
}

Tensor ColumnPasses::terms() const { return empty({examples_, blocks_, width_}, x_.dtype()); }

Tensor ColumnPasses::total(const Tensor& terms) const {
  const Tensor wide = sum(terms, 1);
  if (joined_ == 1) return Internals::view(wide, per_column_);
  return Internals::view(sum(Internals::view(wide, {examples_, joined_, per_column_.back()}), 1),
                         per_column_);
}

Tensor ColumnPasses::sums() const {
  if (joined_ == 1) return total(Internals::view(x_, {examples_, rows_, width_}));
  const Tensor parts = terms();
  each_block([&]<class T>(T, const Block& block) {
    loops<T>().reduce_columns(kernels::Reduce::sum, block.rows, width_, {raw<T>(x_) + block.first, width_},
                              row_at<T>(parts, block.number));
  });
  return total(parts);
}

Tensor ColumnPasses::squares(const Tensor& mean) const {
  const Tensor parts = terms(), means = widened(mean);
  each_block([&]<class T>(T, const Block& block) {
    float_loops<T>().column_products(centered<T>(block, means, {}), row_at<T>(parts, block.number));
  });
  return total(parts);
}

ColumnPasses::GradientSums ColumnPasses::gradient_sums(const Tensor& mean, const Tensor& g) const {
  const Tensor plain = terms(), products = terms(), means = widened(mean);
  each_block([&]<class T>(T, const Block& block) {
    float_loops<T>().column_products(centered<T>(block, means, g), row_at<T>(products, block.number));
    loops<T>().reduce_columns(kernels::Reduce::sum, block.rows, width_, {raw<T>(g) + block.first, width_},
                              row_at<T>(plain, block.number));
  });
  return {total(plain), total(products)};
}

Tensor ColumnPasses::affine(const Tensor& mean, const Tensor& scale, const Tensor& shift, const Tensor& g,
                            const Tensor& g_scale) const {
  const Tensor means = widened(mean), scales = widened(scale), shifts = widened(shift),
               g_scales = widened(g_scale);
  Tensor out = g.defined() && Internals::is_sole_owner(g) ? Internals::view(g, x_.shape())
                                                          : empty(x_.shape(), x_.dtype());
  each_block([&]<class T>(T, const Block& block) {
    const int64_t column = block.first_column;
    float_loops<T>().column_affine(centered<T>(block, means, g), raw<T>(scales) + column,
                                   raw<T>(shifts) + column, element_at<T>(g_scales, column),
                                   raw<T>(out) + block.first);
  });
  return out;
}

}  // namespace xtape
