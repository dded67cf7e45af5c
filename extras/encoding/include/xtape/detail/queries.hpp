// What a Model needs of an Encoding: its stored form, and the inputs to predict from.
#pragma once

#include <string>
#include <vector>

#include <xtape/examples.hpp>

namespace xtape::data {

using Indices = std::vector<int64_t>;
inline constexpr size_t max_categories = 1000, max_classes = 100'000;

/// The JSON that a model file holds.
std::string format_encoding(const Encoding& encoding);
Encoding parse_encoding(const std::string& text, const std::string& source);

/// Where each feature's inputs start, and at the end how many there are.
pool::Vector<int64_t> input_offsets(const std::vector<Feature>& features);

/// The lower-case words of "PassengerId" or "sample_no".
std::vector<std::string> words_of_name(std::string_view name);

/// Inputs to predict from, one for each row of the data.
struct Queries {
  Dataset inputs;
  Indices unanswered = {};  // in order: rows that have no prediction
  /// For a series with a time: that of the row so many steps after a row.
  std::function<double(int64_t row, int64_t steps)> time_after = {};
};

Queries table_queries(const Table& table, const Encoding& encoding, DType dtype, Notes& notes);
Queries series_queries(const Table& table, const Encoding& encoding, DType dtype, Notes& notes);
Queries array_queries(const DataSource& source, const Encoding& encoding, DType dtype,
                      Notes* notes = nullptr);

// These three take nothing from the heap but through the pool, so that they suit a real-time loop.
/// Calls `use` with the queries for arrays in memory, which last as long as that call.
Tensor with_array_queries(const Batch& tensors, const Encoding& encoding, DType dtype,
                          const std::function<Tensor(const Queries&)>& use);
/// The network's inputs for the raw values of a table's or a series' model.
Tensor encode_raw_values(const Tensor& x, const Encoding& encoding, DType dtype);
/// The raw values [1, inputs] of a row whose names and categories are spelled as in training, and which has
/// no dates and no commas. Undefined for any other row, which must be read as a table.
Tensor plain_row_values(const std::map<std::string, std::string>& row, const Encoding& encoding);

/// Reads a table to predict from, which must have a model's inputs.
Table read_table_for(const Encoding& encoding, const std::filesystem::path& path, const TableOptions& options,
                     const std::vector<std::string>& keep = {});

Tensor take_rows(const Tensor& tensor, Dataset::Rows rows);

}  // namespace xtape::data
