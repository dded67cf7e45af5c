#pragma once

#include <string>
#include <utility>

#include <xtape/random.hpp>

namespace xtape::detail {

/// While one lives, layers built on this thread get empty stand-ins for parameters. So a plan learns names
/// and shapes from the layers' own constructors, without allocating weights or using up random numbers.
class Planning {
 public:
  Planning() : outer_(std::exchange(active_, true)) {}
  ~Planning() { active_ = outer_; }
  Planning(const Planning&) = delete;
  Planning& operator=(const Planning&) = delete;

  /// The shape to allocate for a parameter.
  static Shape allocated(const Shape& shape) {
    if (!active_) return shape;
    Shape stand_in{0};
    for (const int64_t extent : shape) stand_in.push_back(extent);
    return stand_in;
  }

  /// The shape that a tensor made while planning stands for.
  static Shape intended(const Shape& shape) {
    return !shape.empty() && shape[0] == 0 ? Shape(shape.begin() + 1, shape.end()) : shape;
  }

 private:
  static inline thread_local bool active_ = false;
  bool outer_;
  KeepGenerator generator_;
};

/// A shape with "B" for a batch of -1.
std::string with_batch(const Shape& shape);

}  // namespace xtape::detail
