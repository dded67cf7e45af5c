// Deciding what to make of each column, from the training rows.
#pragma once

#include <cmath>
#include <span>

#include <xtape/examples.hpp>

#include "columns.hpp"

namespace xtape::data {

inline constexpr size_t max_categories = 1000, max_classes = 100'000;

/// Sums about the first value, so that a large offset costs no digits, and wide enough to square any double.
class Moments {
 public:
  void add(double value) {
    if (count_++ == 0) first_ = value;
    const long double offset = value - first_;
    sum_ += offset, squares_ += offset * offset;
  }
  int64_t count() const { return count_; }
  bool constant() const { return squares_ == 0; }
  /// A number feature with this mean and standard deviation.
  Feature feature(std::string name) const;

 private:
  int64_t count_ = 0;
  long double first_ = 0, sum_ = 0, squares_ = 0;
};

/// Whether a target is to be read as classes.
bool holds_classes(const Column& column, const DataOptions& options);
void check_class_count(size_t count, std::string_view source);

std::vector<double> class_shares(const std::vector<int64_t>& counts);

/// Fills in `targets`, and for classes `classes` and `class_shares`.
void fit_targets(const Table& table, const DataOptions& options, Dataset::Rows train, Encoding& encoding,
                 Notes& notes);
/// Fills in `inputs`, and what the encoding remembers of the table. With a window, targets are inputs too.
void fit_inputs(const Table& table, const DataOptions& options, Dataset::Rows train, Encoding& encoding,
                Notes& notes);

/// Whether one of `names` stands for the column.
bool is_listed(const Table& table, const Column& column, const std::vector<std::string>& names);
/// The lower-case words of "PassengerId" or "sample_no".
std::vector<std::string> words_of_name(std::string_view name);

}  // namespace xtape::data
