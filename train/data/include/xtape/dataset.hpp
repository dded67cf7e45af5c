// Examples, a batch at a time: what `prepare` makes, and what `fit` takes.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/tensor.hpp>

namespace xtape {

/// Named tensors whose first axis is the example. The three usual names are members too.
struct Batch {
  using Named = std::map<std::string, Tensor, std::less<>>;

  Tensor x = {}, y = {};
  Tensor lengths = {};  // for padded sequences
  Named others = {};

  static Batch of(const Named& tensors);
  /// A name that is not here is an error.
  const Tensor& operator[](std::string_view name) const;
  /// Every tensor that is defined: x, y and lengths, and then the others by name.
  std::vector<std::pair<std::string, Tensor>> all() const;
  /// The examples at these positions.
  Batch take(std::span<const int64_t> rows) const;
  /// The examples of several batches that have the same names.
  static Batch join(const std::vector<Batch>& parts);
};

/// Numbered examples, gathered a batch at a time. It is cheap to copy.
class Dataset {
 public:
  using Rows = std::span<const int64_t>;
  using Gather = std::function<Batch(Rows)>;
  using Checksum = std::function<uint32_t()>;

  /// No examples.
  Dataset() = default;
  /// Here and in `of`, there is one example for each position of the first axis.
  Dataset(const Tensor& x, const Tensor& y, const Tensor& lengths = {});
  static Dataset of(const Batch::Named& tensors);
  /// Your own source. If `gather` draws from xtape's generator, to augment, a run still resumes exactly.
  Dataset(int64_t rows, Gather gather, Checksum checksum = {});

  int64_t rows() const { return rows_; }
  Batch gather(Rows rows) const;
  /// The examples from `first` up to but excluding `end`.
  Batch gather(int64_t first, int64_t end) const;
  /// The examples at `rows`, numbered from 0.
  Dataset subset(std::vector<int64_t> rows) const;
  /// With one more tensor, which has a position for each example.
  Dataset with(const std::string& name, const Tensor& values) const;
  /// Of the content, so that a run does not resume on other data. 0 for a source that was given none.
  uint32_t checksum() const { return checksum_ ? checksum_() : 0; }

 private:
  static Dataset in_memory(Batch whole);

  int64_t rows_ = 0;
  Gather gather_;
  Checksum checksum_;
};

}  // namespace xtape
