#pragma once

#include "functions.hpp"
#include "transpose.hpp"

// Arithmetic and copies over blocks. The loops are plain enough for the compiler to vectorise.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// These two let a NaN through from either side. They serve scalars and the compiler's vectors alike.
template <class T>
T maximum(T a, T b) {
  const T larger = a < b ? b : a;
  return b != b ? b : larger;  // NOLINT(misc-redundant-expression)
}
template <class T>
T minimum(T a, T b) {
  const T smaller = b < a ? b : a;
  return b != b ? b : smaller;  // NOLINT(misc-redundant-expression)
}

/// A vectorised loop takes longer to start than a row of fewer elements takes.
constexpr int64_t short_row = 8;

/// For short rows, with any strides: down the columns of a few rows at a time, which stay in L1.
template <class T, class Function, int... input>
void zip_down_columns(int64_t rows, int64_t columns, Matrix<T> out, const Matrix<const T>* inputs,
                      Function function, std::integer_sequence<int, input...>) {
  constexpr int64_t together = 64;
  const Matrix<const T> in[] = {inputs[input]...};  // a copy that stores cannot alias
  for (int64_t first = 0; first < rows; first += together) {
    const int64_t last = lesser(first + together, rows);
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = first; i < last; ++i) out.at(i)[j] = function(*in[input].at(i, j)...);
    }
  }
}

/// Picks, input by input, a loop that either walks along the row or repeats its first element.
template <int arity, int... steps, class T, class Function>
void zip_along_rows(int64_t rows, int64_t columns, Matrix<T> out, const Matrix<const T>* in,
                    Function function) {
  if constexpr (sizeof...(steps) < arity) {
    if (in[sizeof...(steps)].column_stride == 0)
      return zip_along_rows<arity, steps..., 0>(rows, columns, out, in, function);
    zip_along_rows<arity, steps..., 1>(rows, columns, out, in, function);
  } else {
    [&]<int... input>(std::integer_sequence<int, input...>) {
      for (int64_t i = 0; i < rows; ++i) {
        const T* const from[] = {in[input].at(i)...};
        const T first[] = {*from[input]...};
        T* const to = out.at(i);
        // The output is an input itself or is apart from it, so no second loop for an overlap is needed.
#ifndef __clang__
#pragma GCC ivdep
#endif
#pragma GCC unroll 2
        for (int64_t j = 0; j < columns; ++j) to[j] = function((steps ? from[input][j] : first[input])...);
      }
    }
    (std::make_integer_sequence<int, arity>());
  }
}

/// One function for all of an operation's loops, since each one's name would take as much room as its code.
template <int arity, class T, class Function>
[[gnu::noinline, gnu::flatten]] void zip_with(int64_t rows, int64_t columns, Matrix<T> out,
                                              const Matrix<const T>* in, Function function) {
  if (columns < short_row && rows > columns)
    return zip_down_columns(rows, columns, out, in, function, std::make_integer_sequence<int, arity>());
  zip_along_rows<arity>(rows, columns, out, in, function);
}

template <class T>
[[gnu::noinline]] void copy(int64_t rows, int64_t columns, Matrix<T> out, Matrix<const T> x) {
  const auto same = [](T a) { return a; };
  if (x.column_stride <= 1) return zip_with<1>(rows, columns, out, &x, same);
  if (x.row_stride == 1) return copy_transposed(rows, columns, out, x);
  if (columns < short_row)
    return zip_down_columns(rows, columns, out, &x, same, std::integer_sequence<int, 0>());
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) out.at(i)[j] = *x.at(i, j);
  }
}

/// Double has the digits to spare for float's exp(y log x). The C library takes the special cases.
[[gnu::noinline, gnu::flatten]] void power(int64_t rows, int64_t columns, Matrix<float> out,
                                           Matrix<const float> x, Matrix<const float> y) {
  constexpr int64_t run = 64;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t first = 0; first < columns; first += run) {
      const int64_t count = lesser(run, columns - first);
      double bases[run], exponents[run], powers[run];
      for (int64_t j = 0; j < count; ++j) bases[j] = *x.at(i, first + j), exponents[j] = *y.at(i, first + j);
      each_vector<double, 4>(count, [&](int64_t j, auto io) {
        io.store(powers + j, exp(io.load(exponents + j) * log(io.load(bases + j))));
      });
      const auto is_special = [&](int64_t j) { return !(powers[j] > 0 && powers[j] < __builtin_inf()); };
      int64_t specials = 0;
      for (int64_t j = 0; j < count; ++j) specials += is_special(j);
      for (int64_t j = 0; specials > 0 && j < count; ++j) {
        if (is_special(j)) powers[j] = __builtin_pow(bases[j], exponents[j]);
      }
      for (int64_t j = 0; j < count; ++j) out.at(i)[first + j] = static_cast<float>(powers[j]);
    }
  }
}

[[gnu::noinline]] void power(int64_t rows, int64_t columns, Matrix<double> out, Matrix<const double> x,
                             Matrix<const double> y) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) out.at(i)[j] = __builtin_pow(*x.at(i, j), *y.at(i, j));
  }
}

template <class T>
void zip(Zip operation, int64_t rows, int64_t columns, const Matrix<T>& out, const Matrix<const T>* in) {
  const auto binary = [&](auto function) {
    if (rows * columns > 1) return zip_with<2>(rows, columns, out, in, function);
    *out.data = function(*in[0].data, *in[1].data);  // a scalar should not wait for the loops to be set up
  };
  // clang-format off
  switch (operation) {
    case Zip::add: return binary([](T a, T b) { return a + b; });
    case Zip::subtract: return binary([](T a, T b) { return a - b; });
    case Zip::multiply: return binary([](T a, T b) { return a * b; });
    case Zip::minimum: return binary([](T a, T b) { return minimum(a, b); });
    case Zip::maximum: return binary([](T a, T b) { return maximum(a, b); });
    case Zip::less: return binary([](T a, T b) { return a < b ? T(1) : T(0); });
    case Zip::greater: return binary([](T a, T b) { return a > b ? T(1) : T(0); });
    case Zip::equal: return binary([](T a, T b) { return a == b ? T(1) : T(0); });
    case Zip::less_equal: return binary([](T a, T b) { return a <= b ? T(1) : T(0); });
    case Zip::not_equal: return binary([](T a, T b) { return a != b ? T(1) : T(0); });
    case Zip::where: return zip_with<3>(rows, columns, out, in, [](T c, T a, T b) { return c != 0 ? a : b; });
    case Zip::copy: return copy(rows, columns, out, in[0]);
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    switch (operation) {
      case Zip::divide: return binary([](T a, T b) { return a / b; });
      case Zip::chain: return binary([](T g, T slope) { return (slope == 0 ? T(0) : g) * slope; });
      default: return power(rows, columns, out, in[0], in[1]);
    }
  }
  // clang-format on
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
