#include <cstring>

#include <xtape/detail/internals.hpp>
#include <xtape/ops.hpp>
#include <xtape/tape.hpp>

#include "backward.hpp"
#include "cpu/loops/loops.hpp"

// The gradient that a leaf holds. A dense one is a tensor of the leaf's shape. A sparse one also has rows,
// and holds just those until `grad()` or `set_grad` puts the whole shape in their place. It is still sparse
// then, so looking at a gradient does not change the step that follows.
namespace xtape {
namespace {

/// Each row once and in ascending order. A row's terms are added in the order in which they came.
SparseGradient merged(const SparseGradient& given) {
  const int64_t count = given.rows.size();
  pool::Vector<std::pair<int64_t, int64_t>> sorted(count);  // a row, and where it was given
  for (int64_t i = 0; i < count; ++i) sorted[i] = {raw<int64_t>(given.rows)[i], i};
  std::ranges::sort(sorted, {}, &std::pair<int64_t, int64_t>::first);
  pool::Vector<int64_t> rows;
  rows.reserve(count);
  const Tensor places = empty({count}, DType::int64);
  for (const auto& [row, origin] : sorted) {
    if (rows.empty() || rows.back() != row) rows.push_back(row);
    raw<int64_t>(places)[origin] = std::ssize(rows) - 1;
  }
  const Tensor nothing = zeros(given.values.shape().with(0, std::ssize(rows)), given.values.dtype());
  return {index_add(nothing, 0, places, given.values), Tensor(rows, {rows.size()})};
}

SparseGradient joined(const pool::Vector<SparseGradient>& parts) {
  if (parts.size() == 1) return parts.front();
  std::vector<Tensor> values, rows;
  for (const SparseGradient& part : parts) {
    values.push_back(part.values);
    rows.push_back(part.rows);
  }
  return {concat(values), concat(rows)};
}

Tensor spread(const SparseGradient& gradient, const Shape& shape) {
  return index_add(zeros(shape, gradient.values.dtype()), 0, gradient.rows, gradient.values);
}

/// The rows of a stored sparse gradient. Once it has been spread, the user may have written to others too.
SparseGradient gathered(const Tensor& values, const Tensor& used) {
  const int64_t count = values.shape()[0];
  if (count == used.size()) return {values, used};
  const Tensor nonzeros = sum(reshape(not_equal(values, 0), {count, values.shape().row_elements()}), 1);
  const Tensor marks = index_add(nonzeros, 0, used, ones(used.shape(), values.dtype())).to(DType::int64);
  pool::Vector<int64_t> marked;
  for (int64_t row = 0; row < count; ++row)
    if (raw<int64_t>(marks)[row] != 0) marked.push_back(row);
  const Tensor rows(marked, {marked.size()});
  return {index_select(values, 0, rows), rows};
}

void require_rows(const char* operation, const Tensor& x, const Tensor& rows, const Tensor& values) {
  require_same_dtype(operation, x, values);
  require(x.rank() > 0 && rows.rank() == 1 && values.shape() == x.shape().with(0, rows.size()), operation,
          "expected rows [n] and values shaped as n rows of {}, got {} and {}", x.shape(), rows.shape(),
          values.shape());
  require_indices(operation, rows, x.shape()[0], "row");
}

}  // namespace

void add_to(Tensor& sum, Tensor&& term) {
  if (!sum.defined()) {
    sum = std::move(term);
  } else if (!Tape::current() && Internals::is_sole_owner(sum)) {
    zip_into(sum, kernels::Zip::add, {&sum, &term});
  } else {
    sum = sum + term;
  }
}

Tensor unshared(Tensor gradient) {
  return Internals::is_sole_owner(gradient) ? std::move(gradient) : gradient.clone();
}

void add_to_leaf(const Tensor& leaf, Tensor whole, pool::Vector<SparseGradient> parts) {
  if (whole.defined()) whole = unshared(std::move(whole));
  Internals::with_grad(leaf, [&](Tensor& grad, Tensor& grad_rows) {
    if (grad_rows.defined()) {
      parts.insert(parts.begin(), gathered(grad, grad_rows));
      grad = grad_rows = {};
    }
    if (whole.defined()) add_to(grad, std::move(whole));
    if (parts.empty()) return;
    const auto [values, rows] = merged(joined(parts));
    if (grad.defined()) {
      grad = index_add(grad, 0, rows, values);
    } else {
      grad = values;
      grad_rows = rows;
    }
  });
}

Tensor Tensor::grad() const {
  return Internals::with_grad(*this, [&](Tensor& grad, const Tensor& grad_rows) {
    if (!grad_rows.defined() || grad.shape() == shape()) return grad;
    const NoGrad unrecorded;
    return grad = spread({grad, grad_rows}, shape());
  });
}

void Tensor::set_grad(Tensor gradient) const {
  if (gradient.defined()) {
    require_same_dtype("set_grad", *this, gradient);
    require(gradient.shape() == shape(), "set_grad", "the gradient is {}, but the tensor is {}",
            gradient.shape(), shape());
    // As a view, a gradient cannot hold on to its own tensor, and belongs to no tape.
    if (!gradient.state_.unique() || gradient.state_->tape != 0) gradient = detach(gradient);
  }
  Internals::with_grad(*this, [&](Tensor& grad, Tensor& grad_rows) {
    if (!gradient.defined()) grad_rows = {};
    std::swap(grad, gradient);
  });
}

SparseGradient sparse_grad(const Tensor& x) {
  return Internals::with_grad(x, [](const Tensor& grad, const Tensor& grad_rows) -> SparseGradient {
    if (!grad_rows.defined()) return {grad};
    const NoGrad unrecorded;
    return gathered(grad, grad_rows);
  });
}

void set_sparse_grad(const Tensor& x, const SparseGradient& gradient) {
  if (!gradient.rows.defined()) {
    x.set_grad(gradient.values);
    return Internals::with_grad(x, [](const Tensor&, Tensor& grad_rows) { grad_rows = {}; });
  }
  require_rows("set_sparse_grad", x, gradient.rows, gradient.values);
  const NoGrad unrecorded;
  const SparseGradient distinct = merged(gradient);
  Internals::with_grad(x, [&](Tensor& grad, Tensor& grad_rows) {
    grad = distinct.values;
    grad_rows = distinct.rows;
  });
}

void assign_rows(const Tensor& x, const Tensor& rows, const Tensor& values) {
  require_rows("assign_rows", x, rows, values);
  // Rows that are read from `x` itself must not be overwritten before their turn.
  const auto apart = [&](const Tensor& t) { return Internals::share_storage(x, t) ? detach(t).clone() : t; };
  const Tensor source = apart(values), positions = apart(rows);
  const int64_t bytes = x.shape().row_elements() * size_of(x.dtype());
  std::byte* const all = x.mutable_bytes().data();
  for (int64_t i = 0; i < rows.size(); ++i)
    std::memcpy(all + raw<int64_t>(positions)[i] * bytes, raw<std::byte>(source) + i * bytes, bytes);
}

}  // namespace xtape
