// What each kind of data provides, and what they share.
#pragma once

#include <memory>

#include <xtape/examples.hpp>

namespace xtape::data {

using Indices = std::vector<int64_t>;
inline constexpr int64_t ignored_target = -100;
/// In a batch of a series: the targets as they last were, which is the forecast to beat.
inline constexpr const char* last_value = "last value";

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

/// Inputs to predict from, one for each row of the data.
struct Queries {
  Dataset inputs;
  Indices unanswered = {};  // in order: rows that have no prediction
};

Queries table_queries(const Table& table, const Encoding& encoding, DType dtype, Notes& notes);
Queries series_queries(const Table& table, const Encoding& encoding, DType dtype, Notes& notes);
/// For a table's or a series' model, from raw values.
Queries raw_value_queries(const Tensor& x, const Encoding& encoding, DType dtype);
Queries array_queries(const DataSource& source, const Encoding& encoding, DType dtype,
                      Notes* notes = nullptr);

/// Reads a table to predict from, which must have a model's inputs.
Table read_table_for(const Encoding& encoding, const std::filesystem::path& path, const TableOptions& options,
                     const std::vector<std::string>& keep = {});
/// Refuses a table in which a column of the model's is found only as its twin in another letter case.
void check_twin_names(const Table& table, const Encoding& encoding, const std::vector<Feature>& features);

/// A table to train on or to score, with its targets.
struct LabelledTable {
  Table table;
  std::vector<std::vector<double>>
      targets;  // each one's numbers or class indices, with NaN where they are missing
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

Indices count_up(int64_t first, int64_t end);
Tensor take_rows(const Tensor& tensor, Dataset::Rows rows);

}  // namespace xtape::data
