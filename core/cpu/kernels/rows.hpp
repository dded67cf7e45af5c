#pragma once

#include "functions.hpp"

// Softmax and normalisation, a row at a time.
namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T>
T row_maximum(int64_t width, const T* x) {
  constexpr double lowest = -std::numeric_limits<double>::infinity();
  const auto combine = [](auto a, auto b) { return larger(a, b); };
  Vec<T> top = lowest;
  each_vector<T, 4>(
      width, [&](int64_t j, auto io) { top = larger(top, narrow(io.pad(io.load(x + j), lowest), combine)); });
  return across_lanes(Register<T>(top.part[0]), [](auto a, auto b) { return a < b ? b : a; });
}

/// A row's passes each wait for the one before, so each pass is run over several short rows before the next.
constexpr int64_t rows_together = 8;

template <class T>
[[gnu::flatten]] void softmax(bool logarithm, int64_t rows, int64_t width, const T* x, T scale, T* out,
                              T* log_sums) {
  const int64_t together = width <= 512 ? rows_together : 1;
  for (int64_t first = 0; first < rows; first += together, x += together * width, out += together * width) {
    const int64_t count = lesser(together, rows - first);
    T top[rows_together], sum[rows_together], log_sum[rows_together];
    for (int64_t i = 0; i < count; ++i) top[i] = row_maximum(width, x + i * width);
    for (int64_t i = 0; i < count; ++i) {
      sum[i] = row_sum<T, 4>(width, [&, shift = top[i]](int64_t j, auto io) {
        const auto power = flushed_exp(io.load(x + i * width + j) - shift);
        if (!logarithm) io.store(out + i * width + j, power);
        return power;
      });
    }
    if (logarithm || log_sums)
      each_vector<T>(count, [&](int64_t i, auto io) { io.store(log_sum + i, log(io.load(sum + i))); });
    for (int64_t i = 0; i < count; ++i) {
      const T *const from = x + i * width, shift = top[i], factor = scale / sum[i];
      T* const to = out + i * width;
      if (logarithm) {
        each_vector<T, 4>(width, [&, rest = log_sum[i]](int64_t j, auto io) {
          io.store(to + j, io.load(from + j) - shift - rest);
        });
      } else {
        each_vector<T, 4>(width, [&](int64_t j, auto io) { io.store(to + j, io.load(to + j) * factor); });
      }
      if (log_sums) *log_sums++ = shift, *log_sums++ = log_sum[i];
    }
  }
}

template <class T>
[[gnu::flatten]] void softmax_backward(bool logarithm, int64_t rows, int64_t width, const T* y, const T* g,
                                       T* dx) {
  for (int64_t i = 0; i < rows; ++i, y += width, g += width, dx += width) {
    const T sum = row_sum<T>(width, [&](int64_t j, auto io) {
      return logarithm ? io.load(g + j) : io.load(g + j) * io.load(y + j);
    });
    each_vector<T, 4>(width, [&](int64_t j, auto io) {
      const auto out = io.load(y + j), incoming = io.load(g + j);
      io.store(dx + j, logarithm ? incoming - flushed_exp(out) * sum : out * (incoming - sum));
    });
  }
}

template <class T>
[[gnu::flatten]] void norm(const Norm<T>& n, const T* bias, T* out, T* moments) {
  const int64_t width = n.width;
  const T *const x = n.x, *const weight = n.weight;
  for (int64_t first = 0; first < n.rows; first += rows_together) {
    const int64_t last = lesser(first + rows_together, n.rows);
    for (int64_t i = first; i < last; ++i) {
      const auto element = [&](int64_t j, auto io) { return io.load(x + i * width + j); };
      moments[2 * i] = n.centered ? row_sum<T, 4>(width, element) / width : 0;
    }
    for (int64_t i = first; i < last; ++i) {
      const T squares = row_sum<T, 4>(width, [&, mean = moments[2 * i]](int64_t j, auto io) {
        const auto deviation = io.load(x + i * width + j) - mean;
        return deviation * deviation;
      });
      moments[2 * i + 1] = 1 / T(__builtin_sqrt(squares / width + n.eps));
    }
    for (int64_t i = first; i < last; ++i) {
      each_vector<T, 4>(width, [&, mean = moments[2 * i], inverse = moments[2 * i + 1]](int64_t j, auto io) {
        auto y = (io.load(x + i * width + j) - mean) * inverse;
        if (weight) y = y * io.load(weight + j);
        if (bias) y = y + io.load(bias + j);
        io.store(out + i * width + j, y);
      });
    }
  }
}

template <class T>
[[gnu::flatten]] void norm_backward(const Norm<T>& n, const T* moments, const T* g, T* dx, T* dweight,
                                    T* dbias) {
  const int64_t width = n.width;
  const T *x = n.x, *const weight = n.weight;
  for (int64_t j = 0; j < width; ++j) dweight[j] = dbias[j] = 0;
  for (int64_t i = 0; i < n.rows; ++i, x += width, g += width, dx += width) {
    const T mean = moments[2 * i], inverse = moments[2 * i + 1];
    const auto normed = [&](int64_t j, auto io) { return (io.load(x + j) - mean) * inverse; };
    const auto scaled = [&](int64_t j, auto io) {
      return weight ? io.load(g + j) * io.load(weight + j) : io.load(g + j);
    };
    const T shift = n.centered ? row_sum<T, 4>(width, scaled) / width : 0;
    const T tilt =
        row_sum<T, 4>(width, [&](int64_t j, auto io) { return scaled(j, io) * normed(j, io); }) / width;
    each_vector<T, 2>(width, [&](int64_t j, auto io) {
      const auto incoming = io.load(g + j), y = normed(j, io);
      io.store(dx + j, (scaled(j, io) - shift - y * tilt) * inverse);
      io.store(dweight + j, io.load(dweight + j) + incoming * y);
      io.store(dbias + j, io.load(dbias + j) + incoming);
    });
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
