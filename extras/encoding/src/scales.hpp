// Means and scales that a few wild values cannot spoil.
#pragma once

#include <cfloat>
#include <cmath>
#include <random>
#include <string>

#include "columns.hpp"

namespace xtape::data {

/// What lies outside it is wild: a code for "unknown" such as 99999, or a slip of the keyboard.
struct Fence {
  double least = -HUGE_VAL, most = HUGE_VAL;

  /// NaN is outside.
  bool holds(double value) const { return value >= least && value <= most; }
};

/// Steps that visit about `wanted` of `count` rows. They are uneven, or they could keep in step with a cycle.
class Leaps {
 public:
  Leaps(size_t count, size_t wanted) : longest_(1 + count / wanted * 2) {}
  size_t operator()() { return 1 + random_() % longest_; }

 private:
  size_t longest_;
  std::minstd_rand random_;
};

/// How many values show where a fence belongs.
inline constexpr size_t fence_sample = 2048;
/// For the values in `rows`, which may be NaN.
Fence fence_around(const Values& values, Dataset::Rows rows);

/// Makes NaN of the few targets that lie far beyond all the others, and returns their rows. No scale can help
/// there: their errors would outweigh those of every other row.
std::vector<int64_t> remove_wild_targets(Values& targets);

/// Sums about the first value, so that a large offset costs no digits, and wide enough to square any double.
class Moments {
 public:
  void add(double value) {
    if (count_++ == 0) first_ = least_ = most_ = value;
    const long double offset = value - first_;
    sum_ += offset, squares_ += offset * offset;
    least_ = std::min(least_, value), most_ = std::max(most_, value);
  }
  int64_t count() const { return count_; }
  /// Whether the values differ by no more than rounding, in a type with this epsilon.
  bool is_constant(double epsilon = DBL_EPSILON) const;
  /// A number feature with this mean, standard deviation and range.
  Feature feature(std::string name, double epsilon = DBL_EPSILON) const;

 private:
  int64_t count_ = 0;
  double first_ = 0, least_ = 0, most_ = 0;
  long double sum_ = 0, squares_ = 0;
};

/// Of the values in `rows` that the fence holds.
Moments moments_of(const Values& values, Dataset::Rows rows, Fence fence = {});

/// Beyond it, a value is further from those of training than they were from each other.
Fence familiar_values(const Feature& feature);

}  // namespace xtape::data
