// Deciding what to make of each column, from the training rows.
#pragma once

#include <algorithm>
#include <optional>

#include <xtape/detail/queries.hpp>

#include "categories.hpp"
#include "columns.hpp"

namespace xtape::data {

/// The columns that the options name.
struct Roles {
  using Columns = std::vector<const Column*>;
  Columns targets, ignore, numeric, categorical, known;
  Columns bookkeeping;  // the groups and the weights, which are no inputs

  Roles(const Table& table, const DataOptions& options);
};
inline bool is_listed(const Column& column, const Roles::Columns& listed) {
  return std::ranges::count(listed, &column) > 0;
}

void check_class_count(size_t count, std::string_view source);
std::vector<double> class_shares(const std::vector<int64_t>& counts);

/// Fills in what all the rows decide, so that they can be split by it: the `targets`' names, and `classes`.
void choose_targets(const Table& table, const DataOptions& options, Encoding& encoding, Notes& notes);
/// Fills in the targets' scales, or `class_shares`.
void fit_targets(const std::vector<Values>& targets, Dataset::Rows train, Encoding& encoding);
/// For a table's numbers that pile up near zero, fills in `non_negative` and perhaps a `knee`, with new
/// scales.
void fit_skewed_targets(const Roles& roles, const std::vector<Values>& targets, Dataset::Rows train,
                        Encoding& encoding, Notes& notes);
/// A target's value before it is standardised.
inline double compressed(double value, const Feature& target) {
  return target.knee > 0 ? std::asinh(value / target.knee) : value;
}
/// Fills in `inputs`, and what the encoding remembers of the table. With a window, targets are inputs too.
void fit_inputs(const Table& table, const DataOptions& options, const std::vector<Values>& targets,
                Dataset::Rows train, Encoding& encoding, Notes& notes);

/// What was made of a column, and how to tell the user.
struct Choice {
  std::optional<Feature> feature;
  std::string note;
  std::vector<double> signature = {};  // sorts the inputs by what they hold
};
Choice left_out(std::string_view why);
std::string missing_note(int64_t count);

Choice fit_category(const Column& column, const Categories& all, Dataset::Rows train);
/// Why so many categories would only let the network learn its rows by heart, or "" if they would not.
std::string objection_to(const Categories& all, const std::vector<Values>& targets, Dataset::Rows train);

}  // namespace xtape::data
