// How raw data becomes a network's inputs, and its outputs become raw units again.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <xtape/dataset.hpp>
#include <xtape/table.hpp>

namespace xtape {

enum class DataKind { table, series, text, arrays };

/// How one column of a table, or one position of an array's last axis, is encoded.
struct Feature {  // NOLINT(clang-analyzer-optin.performance.Padding): initialisers count on this order
  enum class Type { number, date, category };

  std::string name = {};
  Type type = Type::number;
  double mean = 0, scale = 1;                // a date is its days since 1970
  bool indicator = false;                    // whether one more input is 1 for a missing cell
  std::vector<double> periods = {};          // a date's seasons in days, a sine and a cosine each
  std::string date_format = {};              // as training read it
  std::vector<std::string> categories = {};  // one input each
  bool pooled = false;                       // whether one more input stands for all the rarer categories
  Matching matching = Matching::any_case;    // of cells to categories, or of a target's to the classes
  double least = 0, most = 0;                // in training, but for wild values; equal if unknown
  int first_year = 1969;  // of the hundred that two digits stand for; 0 to read dates as strptime alone does
  int64_t order = 0;      // among the network's inputs, where numbers and dates come before categories
  /// False for a series' past targets, which may outgrow any range. A gap in one repeats the value before it.
  bool clipped = true;
  int64_t lead = 0;  // in a series, it is its column's value this many rows later
  double knee = 0;   // if positive, a target is scaled as asinh(value / knee): a logarithm that allows 0
  bool non_negative = false;  // whether a target's predictions stop at 0

  /// Its name, with its lead if it has one: "promo+6".
  std::string title() const;
  /// How many of the network's inputs it fills.
  int64_t width() const;
};

/// How far off the predictions of one output were, among those below `until`.
struct ErrorBand {
  double until = 0;
  std::vector<float> quantiles = {};  // evenly spaced, of (truth - prediction) / the target's scale
};

struct Interval {
  Tensor low, high;
};

struct Encoding {
  DataKind kind = DataKind::arrays;
  /// The network's shapes, with -1 for the batch:
  ///   table   [-1, inputs]          -> [-1, targets or classes]
  ///   series  [-1, window, inputs]  -> [-1, horizon * targets] or [-1, classes]
  ///   text    [-1, context]         -> [-1, context, classes]
  ///   arrays  [-1, ...]             -> the labels' shape, and an axis of classes if they are classes
  Shape input = {}, output = {};

  /// For arrays: one for each position of the last axis, one for all, or none to pass values as they are.
  std::vector<Feature> inputs = {}, targets = {};
  std::vector<std::string> classes = {};  // empty for regression; for text, its characters
  std::vector<double> class_shares = {};  // in the training data
  int64_t vocabulary = 0;                 // if positive, the inputs are int64 ids below it

  int64_t horizon = 0;
  Feature time = {};                      // the column that orders a series; unnamed if none does
  std::vector<std::string> columns = {};  // all those of the training table
  bool had_header = true;
  char separator = 0, decimal = 0;
  bool flat_labels = false;  // whether regression labels were [N], which the network gives as [N, 1]
  int rules = 3;             // by which training read and split rows: older models keep theirs
  uint64_t seed = 0;         // with which rows were dealt into groups
  std::string group = {}, weight = {}, series = {};  // the columns of those options, if given
  double step = 0;                                   // the usual time from one row of a series to the next
  bool workdays = false;                             // whether it skips weekends
  int64_t season = 0;                                // after how many rows it tends to repeat; 0 if unknown
  std::vector<std::vector<ErrorBand>> errors = {};   // for each position of the outputs' last axis, if known

  bool has_columns() const { return kind == DataKind::table || kind == DataKind::series; }
  /// Whether targets are int64 class indices, with -100 at padding, and outputs are logits.
  bool classifies() const { return !classes.empty(); }
  /// Outputs as float64 in the targets' own units. Logits become probabilities.
  Tensor decode(const Tensor& outputs) const;
  /// The same for a regression's targets, which may be negative where predictions cannot.
  Tensor decode_targets(const Tensor& y) const;
  /// Where each of `inputs` starts on the network's last axis.
  std::vector<int64_t> offsets() const;

  /// Fills in `errors`, from a regression's outputs for rows that it was not trained on.
  void learn_errors(const Tensor& outputs, const Tensor& y);
  /// Bounds around decoded predictions that hold about this share of the true values.
  Interval interval(const Tensor& predictions, double coverage) const;

  /// A series' time as text: a date in the form 2024-01-31, with a time of day if it has one, or a number.
  std::string time_text(double when) const;
  /// A name for each position of a regression's last axis ("rent", "Temp+1"), or the one class column's.
  std::vector<std::string> output_names() const;

  /// The outputs of a network that only guesses, for a batch from `prepare`, to be scored like any others.
  Tensor guess(const Batch& batch, DType dtype) const;
  /// "the mean", "the commonest class" or "the last value".
  std::string guess_name() const;

  /// For text: int64 [T], as places in `classes`. A character that is not there is E_DATA.
  Tensor encode_text(std::string_view text) const;
};

}  // namespace xtape
