#include <xtape/arrays.hpp>

#include "ops/axes.hpp"
#include "ops/common.hpp"

// Running sums and products. Their gradients never divide, so they are right at zeros, to every order.
namespace xtape {
namespace {

/// Running totals keep more digits than float32, and wrap around where int64 would overflow.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

/// Fills `out` along an axis. `step(total, i)` moves a running total on to the element at flat position i.
template <class T, class Step>
void scan(const Tensor& out, const Along& along, bool backwards, Total<T> start, Step step) {
  constexpr int64_t band = 256;  // neighbouring lines that advance together, with their totals in L1
  const int64_t extent = along.extent, inner = along.inner, bands = divide_up(inner, band);
  const int64_t stride = backwards ? -inner : inner;
  T* const results = raw<T>(out);
  const int64_t start_of_line = backwards ? extent - 1 : 0;
  const double nanoseconds = cost::running_total * out.size();
  if (inner == 1) {  // a lone total stays in a register
    return share_each(along.outer, nanoseconds, [=](int64_t line) {
      Total<T> total = start;
      for (int64_t i = 0, at = line * extent + start_of_line; i < extent; ++i, at += stride)
        results[at] = step(total, at);
    });
  }
  share_each(along.outer * bands, nanoseconds, [&](int64_t task) {
    const int64_t column = task % bands * band, width = std::min(band, inner - column);
    int64_t first = (task / bands * extent + start_of_line) * inner + column;
    Total<T> totals[band];
    std::fill_n(totals, width, start);
    for (int64_t i = 0; i < extent; ++i, first += stride) {
      for (int64_t j = 0; j < width; ++j) results[first + j] = step(totals[j], first + j);
    }
  });
}

Tensor running_sum(const Tensor& x, const Along& along, bool backwards) {
  Tensor out = empty(x.shape(), x.dtype());
  with_type(x.dtype(), [&]<class T>(T) {
    scan<T>(out, along, backwards, 0,
            [terms = raw<T>(x)](auto& total, int64_t i) { return total += terms[i]; });
  });
  record("cumsum", out, saved(), wrt(x, [=](auto& g) { return running_sum(g, along, !backwards); }));
  return out;
}

/// Moves everything one position on along the axis, and starts with `value`.
Tensor delayed(const Tensor& x, const Along& along, double value) {
  std::vector<int64_t> amounts(2 * (x.rank() - along.axis));
  if (along.extent > 0) amounts.end()[-2] = 1, amounts.back() = -1;
  return pad(x, amounts, value);
}

/// out[i] = terms[i] + links[i] · out[i - 1], or backwards out[i] = terms[i] + links[i + 1] · out[i + 1].
/// Each direction is the other's gradient.
Tensor linked_sum(const Tensor& terms, const Tensor& links, const Along& along, bool backwards) {
  Tensor out = empty(terms.shape(), terms.dtype());
  with_float(out.dtype(), [&]<class T>(T) {
    scan<T>(out, along, backwards, 0,
            [=, term = raw<T>(terms), link = raw<T>(links)](double& total, int64_t i) {
              if (!backwards) return total = term[i] + link[i] * total;
              const double result = term[i] + total;
              total = result * link[i];
              return result;
            });
  });
  record_jointly("cumprod", out, saved(links, out), inputs(terms, links),
                 [=](const Tensor& g, Gradients& gradients, const Tensor& links, const Tensor& out) {
                   const Tensor back = linked_sum(g, links, along, !backwards);
                   gradients.give(0, back);
                   gradients.give(1,
                                  backwards ? out * delayed(back, along, 0) : back * delayed(out, along, 0));
                 });
  return out;
}

/// For each element, the product of the others in its reduction.
Tensor product_of_others(const Tensor& x, const ReducedAxes& reduced) {
  const Tensor rows = reduced.as_rows(x);
  const Along along("prod", rows.shape(), 1);
  const auto earlier = [&](const Tensor& y) { return delayed(cumprod(y, 1), along, 1); };
  return reduced.from_rows(earlier(rows) * flip(earlier(flip(rows, 1)), 1), x.shape());
}

}  // namespace

Tensor cumsum(const Tensor& x, int64_t axis) {
  const Along along("cumsum", x.shape(), axis);
  if (tracing())
    return trace::add_node(Primitive::cumsum, {x}, {.axis = along.axis}, [&] { return cumsum(x, axis); });
  return running_sum(x, along, false);
}

Tensor cumprod(const Tensor& x, int64_t axis) {
  const Along along("cumprod", x.shape(), axis);
  if (tracing()) {
    const Tensor so_far = tril(ones({along.extent, along.extent}, x.dtype()));
    return transpose(prod(where(so_far, unsqueeze(transpose(x, axis, -1), -2), 1), -1), axis, -1);
  }
  Tensor out = empty(x.shape(), x.dtype());
  with_type(x.dtype(), [&]<class T>(T) {
    scan<T>(out, along, false, 1,
            [factors = raw<T>(x)](auto& total, int64_t i) { return total *= factors[i]; });
  });
  record("cumprod", out, saved(x, out), wrt(x, [along](auto& g, auto& x, auto& out) {
           return linked_sum(g, x, along, true) * delayed(out, along, 1);
         }));
  return out;
}

Tensor prod(const Tensor& x, const Axes& axes, bool keepdims) {
  const ReducedAxes reduced("prod", x, axes, keepdims);
  Tensor out =
      reduced.count == 0 ? ones(reduced.result, x.dtype()) : reduced.run(kernels::Reduce::product, x);
  record("prod", out, saved(x, out), wrt(x, [reduced](auto& g, auto& x, auto& out) {
           // Dividing is much quicker, and it shows where it fails: at a zero or an infinity.
           Tensor others = prefer_definition() ? Tensor() : reshape(out, reduced.kept) / x;
           if (!others.defined() || !all_finite(others)) others = product_of_others(x, reduced);
           return others * reshape(g, reduced.kept);
         }));
  return out;
}

}  // namespace xtape
