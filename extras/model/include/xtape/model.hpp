// Model: a network with the encoding of its data, in one file.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/encoding.hpp>
#include <xtape/examples.hpp>
#include <xtape/files.hpp>
#include <xtape/network.hpp>
#include <xtape/table.hpp>

namespace xtape {

/// What a model file says of itself.
struct ModelInfo {
  NetworkPlan plan;
  Encoding encoding;
  std::map<std::string, std::string> extra;  // as given to write_model
};

/// Reads no weights. Here and in Model::load, `path` is a model file or the folder of a run.
ModelInfo read_model_info(const std::filesystem::path& path);

/// Saves a network that stays with its owner. `extra` is any further metadata, such as the loss.
void write_model(const std::filesystem::path& path, const Network& network, const Encoding& encoding,
                 const std::map<std::string, std::string>& extra = {});
/// The same for weights that no network holds now, such as the best so far.
void write_model(const std::filesystem::path& path, const NetworkPlan& plan, const State& weights,
                 const Encoding& encoding, const std::map<std::string, std::string>& extra = {});

/// Its const members may be called from several threads at once.
class Model {
 public:
  /// Cells by column name, written as in a table.
  using Row = std::map<std::string, std::string>;

  /// A model that takes and gives the network's own values.
  explicit Model(Network network);
  Model(Network network, Encoding encoding);

  static Model load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const { write_model(path, network_, encoding_); }

  /// In eval mode.
  const Network& network() const { return network_; }
  const Encoding& encoding() const { return encoding_; }

  /// Predictions are float64 with a row for each input row: the targets in their own units, or the
  /// probability of each class. A series gives NaN until a window is full.
  Tensor predict(const Table& table, Notes* notes = nullptr) const;
  Tensor predict(const Row& row, Notes* notes = nullptr) const;
  /// In braces a row of one cell would be ambiguous without this.
  Tensor predict(std::initializer_list<Row::value_type> row, Notes* notes = nullptr) const {
    return predict(Row(row), notes);
  }
  /// Raw values, or token ids. For a table's or a series' model the last axis has one value for each of
  /// `encoding().inputs`: a number, a date's days since 1970 or a category's index, and NaN if missing.
  Tensor predict(const Tensor& x, const Tensor& lengths = {}) const;
  /// Whatever kind of file the model was trained on, as `xtape predict` reads it.
  Tensor predict_file(const DataSource& source, const TableOptions& options = {},
                      Notes* notes = nullptr) const;

  /// The likeliest class of each prediction.
  std::vector<std::string> labels(const Tensor& probabilities) const;

  /// The same predictions as CSV, a batch at a time, after the columns in `keep`. A `coverage` such as 0.9
  /// adds the bounds of `Encoding::interval`.
  void write_csv(const DataSource& source, const TableOptions& options, const std::vector<std::string>& keep,
                 const Sink& out, Notes* notes = nullptr, double coverage = 0) const;

  /// The model's inference as a C++17 header that needs only the standard library.
  std::string export_header(std::string_view name_space = "model") const;

 private:
  void settle();

  Network network_;
  Encoding encoding_;
  DType dtype_ = {};  // the network's, which takes a walk over its parameters to find
};

}  // namespace xtape
