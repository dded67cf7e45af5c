// All that decides a run: its options, its data files and the built-in tasks.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include <xtape/examples.hpp>
#include <xtape/image_files.hpp>
#include <xtape/runtime.hpp>

namespace xtape::recipes {

/// A wrong call, which ends with status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Names = std::vector<std::string>;

struct DataFiles {
  std::string data = {}, labels = {}, lengths = {};
  bool is_folder() const;
};

/// As typed; empty for "work it out".
struct TableFlags {
  std::string separator = {}, decimal = {}, header = {}, date_format = {}, encoding = {}, letter_case = {};
  TableOptions options() const;
};

/// All that decides a run's result. `complete_recipe` fills in what the user left unset.
struct RunOptions {
  static constexpr int unset = -1;

  std::string task;
  DataFiles files, valid;
  TableFlags table;
  Names targets, ignore, numeric, categorical, known;
  std::string group, weight, series;
  bool balance = false;
  /// Whether a series' linear path takes in the validation rows, once they have scored it.
  bool refits = false;
  int64_t window = 0, horizon = 1, context = 0;
  int64_t image_size = ImageOptions().longest_side;
  double valid_fraction = unset;
  int64_t folds = unset;
  int64_t chooses_apart = unset;  // 1 if rows other than the validation rows choose the best step
  int64_t seed = 0;

  std::string net, init, dtype, precision, loss, optimizer;
  double lr = unset, weight_decay = unset, clip = unset, average = unset;
  int64_t batch = unset, epochs = unset, steps = unset, warmup = unset, measure_every = unset,
          patience = unset, valid_rows = unset;
};

template <class T, class U>
void unless_set(T& option, U value) {
  if (option == RunOptions::unset) option = value;
}

/// float32 unless named.
DType dtype_named(const std::string& name);

inline Precision precision_named(const std::string& name) {
  return name == "bf16" || name == "bfloat16" ? Precision::bfloat16 : Precision::float32;
}

std::string to_json_text(const RunOptions& options);
RunOptions run_options_from(const std::string& json_text);

/// The paths or, for a folder, its images.
DataSource open_data(const DataFiles& files, const ImageOptions& images, Notes& notes);
/// How to read images for a model of this encoding.
ImageOptions images_for(const Encoding& encoding, const DataFiles& files, bool labelled);

/// A built-in problem.
struct Task {
  /// Draws the examples from this thread's generator.
  Batch (*generate)();
  std::string loss;
  std::string net = {};  // if empty, the default for its kind of data
};

const std::map<std::string, Task>& tasks();

}  // namespace xtape::recipes
