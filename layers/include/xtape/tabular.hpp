// Layers for tables and time series.
#pragma once

#include <xtape/basic_layers.hpp>
#include <xtape/containers.hpp>

namespace xtape {

struct NumberEmbeddingOptions {
  int64_t width = 4;
  int64_t bins = 16;
};

/// Appends to [B, D] a vector for each of its first `numbers` inputs: a learnt function of that input alone,
/// straight within each bin. So a network can find sharp thresholds, as trees do.
class NumberEmbedding : public Module {
 public:
  /// The bins start even, over standardised numbers. The outer ones then get too few rows: call `adapt`.
  explicit NumberEmbedding(int64_t numbers, const NumberEmbeddingOptions& options = {});
  static NumberEmbedding from_call(LayerCall& call);
  /// Moves the bins so that each holds about as many of these rows.
  void adapt(const Tensor& x);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  Tensor weight;           // [numbers, width, bins]: how far each output rises across each bin
  Tensor centres, slopes;  // [numbers, bins, 1]: where each bin is, and 1 over its size
};

/// shares[0] · layers(x) + shares[1] · linear(x) + shift. The shares start at 1, and the rest at 0.
class LinearPath : public Sequential {
 public:
  LinearPath(int64_t in, int64_t out, Sequential layers);
  static LinearPath from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  Linear linear;
  Tensor shares = ones({2}), shift;  // buffers, to be set once both paths are trained
};

struct RelativeOptions {
  /// How many inputs after the targets its layers do not see, such as a date, which only ever grows.
  int64_t skip = 0;
  /// Whether they see the last values too, as suits a series that keeps returning to its mean.
  bool level = false;
  /// Whether the unit of change is each window's own, as suits series that grow or that differ in size.
  bool rescale = false;
};

/// Forecasts changes. It takes windows [B, T, D] whose first `targets` inputs are the series, gives its
/// layers each window less its last values, flattened, and adds those values to their [B, steps · targets].
class Relative : public Sequential {
 public:
  /// A forecast is `origin + unit * changes`, for the layers' outputs as changes [B, steps, targets].
  struct Frame {
    Tensor inputs, origin, unit;
  };

  Relative(int64_t targets, Sequential layers, const RelativeOptions& options = {});
  static Relative from_call(LayerCall& call);
  /// Sets `units` from these windows.
  void adapt(const Tensor& x);
  Frame frame(const Tensor& x) const;
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

  Tensor units;  // [targets], a buffer: the size of a usual change

 private:
  RelativeOptions options_;
};

}  // namespace xtape
