#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace xtape {

enum class DType : uint8_t { float32, float64, int64 };

/// The dtype that holds a C++ number: float and double keep their type, integers and bool become int64.
template <class T>
constexpr DType dtype_of = std::is_integral_v<T>      ? DType::int64
                           : std::is_same_v<T, float> ? DType::float32
                                                      : DType::float64;

// What depends on the dtype is a switch with no default, so that the compiler names each one that a new dtype
// has not reached.
namespace detail {

[[noreturn]] void unexpected(DType dtype);

/// Calls `function(T())` for the dtype's C++ type.
template <class Function>
constexpr decltype(auto) with_type(DType dtype, Function function) {
  switch (dtype) {
    case DType::float32:
      return function(0.0F);
    case DType::float64:
      return function(0.0);
    case DType::int64:
      return function(int64_t{0});
  }
  unexpected(dtype);
}

/// The same for a dtype known to be a floating one.
template <class Function>
decltype(auto) with_float(DType dtype, Function function) {
  switch (dtype) {
    case DType::float32:
      return function(0.0F);
    case DType::float64:
      return function(0.0);
    case DType::int64:
      break;
  }
  unexpected(dtype);
}

constexpr int64_t divide_up(int64_t count, int64_t unit) { return count / unit + (count % unit > 0 ? 1 : 0); }

}  // namespace detail

constexpr int64_t size_of(DType dtype) {
  return detail::with_type(dtype, [](auto element) -> int64_t { return sizeof(element); });
}

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// Up to eight integers, stored inline: a tensor's extents, or a list of axes.
class Shape {
 public:
  static constexpr int max_rank = 8;

  Shape() = default;
  template <Integer... Extents>
  Shape(Extents... extents) {
    (push_back(static_cast<int64_t>(extents)), ...);
  }
  template <Integer T>
  Shape(const std::vector<T>& extents) : Shape(extents.begin(), extents.end()) {}
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<int64_t>(*first));
  }

  /// The number of axes.
  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  /// The product of the extents. A negative extent, or an overflow, is an error.
  int64_t elements() const;
  /// The elements at one position of the first axis.
  int64_t row_elements() const { return with(0, 1).elements(); }

  /// Negative positions count from the end.
  int64_t operator[](int64_t axis) const { return extents_[position(axis)]; }
  int64_t& operator[](int64_t axis) { return extents_[position(axis)]; }
  int64_t back() const { return (*this)[-1]; }
  const int64_t* begin() const { return extents_.data(); }
  const int64_t* end() const { return begin() + size_; }

  void push_back(int64_t extent) {
    if (size_ == max_rank) too_long();
    extents_[size_++] = extent;
  }
  /// A copy with another extent on one axis.
  Shape with(int64_t axis, int64_t extent) const {
    Shape changed = *this;
    changed[axis] = extent;
    return changed;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](int64_t i, int64_t j) { return i == j; });
  }

 private:
  int64_t position(int64_t axis) const {
    if (axis < -size_ || axis >= size_) no_such_axis(axis);
    return axis < 0 ? axis + size_ : axis;
  }
  [[noreturn]] static void too_long();
  [[noreturn]] void no_such_axis(int64_t axis) const;

  std::array<int64_t, max_rank> extents_{};
  int size_ = 0;
};

/// One axis, a braced list or a vector. Where a reduction gets none, it takes them all.
using Axes = Shape;

std::string to_string(DType dtype);
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& stream, DType dtype);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

}  // namespace xtape
