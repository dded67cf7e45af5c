// Tables, series, text and arrays, all turned into one thing: examples that are gathered a batch at a time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <xtape/dataset.hpp>
#include <xtape/encoding.hpp>
#include <xtape/files.hpp>
#include <xtape/table.hpp>

namespace xtape {

/// Decoded images, as <xtape/image_files.hpp> reads them.
struct Images {
  PackedArray pixels;  // bytes [N, height, width, channels]
  std::vector<std::string> files;
  std::vector<std::string> labels;  // one for each, or none
};

/// Files or, if `data` is empty, arrays in memory.
struct DataSource {
  std::filesystem::path data = {}, labels = {}, lengths = {};
  Batch tensors = {};
  std::shared_ptr<const Images> images = {};  // if given, `data` only names them
};

/// The kind of data follows from these: `context` means text, `window` a series, `targets` a table, and
/// none of them arrays.
struct DataOptions {
  // Each is a column's name, or else several with commas between them.
  std::vector<std::string> targets = {}, ignore = {}, numeric = {}, categorical = {};
  int64_t window = 0, horizon = 1, context = 0;
  TableOptions table = {};
  /// Whether the target is classes. By default it is if it holds words, two values, or integer labels that
  /// recur.
  std::optional<bool> classify = {};
  /// Whether an array holds token ids. By default [N, T] integers do, if wider than a byte and not negative.
  std::optional<bool> ids = {};
  std::optional<DataSource> valid = {};
  double valid_fraction = 0.1;  // used if there is no `valid`; 0 for no validation
  uint64_t seed = 0;
  DType dtype = DType::float32;
  // Columns of a table that play a special part.
  std::string group = {};               // rows with one value in it are never split between train and valid
  std::string weight = {};              // how much each row counts
  std::string series = {};              // tells several series in one file apart
  std::vector<std::string> known = {};  // a series' inputs whose future is known
};

/// A batch of a table or a series also has a "group" for each row, as <xtape/folds.hpp> takes it, and with
/// that option a "weight". A series' has the "time" of its first target, its "series" by number, and the
/// guesses "last value" and, if it has a season, "last season".
struct Prepared {
  Encoding encoding;
  Dataset train, valid;  // each owns its data, and may be gathered from several threads
  Notes notes;
  int64_t characters = 0;  // of a text, in the part for training
  bool wanders = false;    // whether a series drifts, and does not keep returning to its mean
};

/// Reads and splits data, and fits an encoding to the training part unless one is given. The same arguments
/// give the same result, and no generator is touched. Given the encoding that it fitted, it gives the same
/// examples again.
Prepared prepare(const DataSource& source, const DataOptions& options, const Encoding* given = nullptr);

/// All the examples in `source` that have a target. Of the options, only `table` and `dtype` count.
Dataset read_examples(const DataSource& source, const Encoding& encoding, const DataOptions& options,
                      Notes& notes);

}  // namespace xtape
