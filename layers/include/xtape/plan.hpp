// A description resolved into layers and shapes, without allocating any weights.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xtape/registry.hpp>

namespace xtape {

struct NetworkOptions {
  Shape input = {};   // the first axis is the batch; -1 stands for any
  Shape output = {};  // may be left out, unless the description has a `linear()`
  DType dtype = DType::float32;
};

struct TensorPlan {
  std::string name;
  Shape shape;
  bool is_parameter = true;
};

/// A resolved call: repeats are unrolled, and the `out` of `linear()` is `output`'s last axis.
struct LayerPlan : LayerCall {
  std::string name;                 // as its parent lists it: "n0", or "branches.0"
  std::vector<TensorPlan> tensors;  // its own, named from the layer down: "up.weight"
  std::vector<LayerPlan> children;  // a container's layers
};

class NetworkPlan {
 public:
  /// Fails with E_SYNTAX or E_CONSTRAINT, giving the line and column.
  NetworkPlan(std::string_view description, const NetworkOptions& options);

  const std::string& description() const { return description_; }
  const std::vector<LayerPlan>& layers() const { return layers_; }
  const Shape& input() const { return options_.input; }
  const Shape& output() const { return options_.output; }
  DType dtype() const { return options_.dtype; }

  /// What `state()` of the built network holds, in the order of its members: "n2.n0.weight".
  std::vector<TensorPlan> tensors() const;
  /// Whether some layer, at any depth, is a call of this name.
  bool has(std::string_view operation) const;
  int64_t parameter_count() const { return parameter_count_; }

  /// Bytes of one copy of the parameters. Doubles, since they need not fit any memory.
  double parameter_bytes() const;
  /// An estimate of the bytes that a training step keeps for its backward pass.
  double activation_bytes(int64_t batch) const;

  /// Rows to predict at once: enough to keep the kernels busy, and few enough to need little memory.
  int64_t inference_batch() const;

  /// If positive, the input is int64 token ids below it.
  int64_t vocabulary() const { return layers_.empty() ? 0 : layers_.front().vocabulary; }
  bool takes_ids() const { return vocabulary() > 0; }
  /// Whether calls with a Cache, a piece at a time, give what one call on the whole sequence gives.
  bool streams() const;

  /// A table of the layers and their shapes, with no line end after its last line. Of an ensemble it shows
  /// one member.
  std::string summary() const { return summary(dtype()); }
  std::string summary(DType shown) const;

 private:
  std::string description_;
  NetworkOptions options_;
  std::vector<LayerPlan> layers_;
  int64_t parameter_count_ = 0;
};

}  // namespace xtape
