// What each kind of data provides, and what they share.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>

#include <xtape/detail/queries.hpp>

namespace xtape::data {

inline constexpr int64_t ignored_target = -100;

struct Request {
  const DataSource& source;
  const DataOptions& options;
  const Encoding* given;
  double valid_fraction;
  bool for_training;
};

Prepared prepare_table(const Request& request);
Prepared prepare_series(const Request& request);
Prepared prepare_text(const Request& request);
Prepared prepare_arrays(const Request& request);

/// Refuses a table in which a column of the model's is found only as its twin in another letter case.
void check_twin_names(const Table& table, const Encoding& encoding, const std::vector<Feature>& features);

/// A table to train on or to score, with its targets.
struct LabelledTable {
  Table table;
  std::vector<std::vector<double>> targets = {};  // each one's numbers or class indices; NaN if missing
  std::vector<double> weights = {};               // up to 1; empty if rows count alike
};
/// Also starts `out`: with the given encoding, or with a new one that has its targets chosen.
LabelledTable read_labelled_table(const Request& request, Prepared& out);
/// [rows, targets] standardised, or int64 [rows]; zero where they are missing.
Tensor encode_targets(const std::vector<std::vector<double>>& targets, const Encoding& encoding, DType dtype);

struct Split {
  Indices train, valid;
};
/// How many of `count` go to validation: some, but never all, unless the fraction is 0.
int64_t valid_count(int64_t count, double fraction);
/// Takes validation rows evenly along the order of `strata`, which has a value for each row of the data.
/// Where those are classes, each stays in training.
Split split_rows(const Indices& rows, const std::vector<double>& strata, bool are_classes,
                 const Request& request);

template <class Vector = Indices>
Vector count_up(int64_t first, int64_t end) {
  Vector indices(std::max<int64_t>(end - first, 0));
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}
/// The rows from 0, for a moment's use.
inline pool::Vector<int64_t> first_rows(int64_t count) { return count_up<pool::Vector<int64_t>>(0, count); }

}  // namespace xtape::data
