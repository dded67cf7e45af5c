// Gru and Lstm.
#pragma once

#include <span>
#include <vector>

#include <xtape/recurrence.hpp>
#include <xtape/registry.hpp>

namespace xtape {

struct RecurrentOptions {
  int64_t layers = 1;
  bool bidirectional = false;  // a second pass goes backwards, and its states stand after the first's
  double dropout = 0;          // between the layers
  bool bias = true;
};

/// From [B, T, in] to the last layer's states, [B, T, hidden], or twice as wide if it is bidirectional. It
/// gives zeros at padding. The parameters are PyTorch's: weight_ih_l0, ..., bias_hh_l1_reverse.
class Recurrent : public Module {
 public:
  /// Starts from zeros.
  Tensor forward(const Tensor& x) const override;
  /// Starts from `first`, and gives the last state too. A state's tensors are [layers · directions, B,
  /// hidden], as in PyTorch. Without `lengths` it takes those of the enclosing call, and a state in that
  /// call's cache comes before `first`.
  RecurrentResult run(const Tensor& x, const RecurrentState& first = {}, const Tensor& lengths = {}) const;

  void members(Members& m) override;

  /// The first layer's forward pass. `tensor(name)` reaches the others.
  Tensor weight_ih_l0, weight_hh_l0, bias_ih_l0, bias_hh_l0;

 protected:
  Recurrent(RecurrentCell cell, int64_t in, int64_t hidden, const RecurrentOptions& options);
  /// Reads the options from a call in a description, and completes the call.
  static RecurrentOptions options_from(LayerCall& call, RecurrentCell cell);

 private:
  int64_t directions() const { return options_.bidirectional ? 2 : 1; }
  /// A pass is one layer in one direction.
  int64_t passes() const { return options_.layers * directions(); }
  /// `states` is empty, or has one for each pass: its first, which is replaced by its last.
  Tensor run_layers(Tensor x, const Tensor& lengths, std::span<RecurrentState> states) const;
  Tensor run_pass(int64_t pass, const Tensor& x, const Tensor& lengths, RecurrentState* state) const;

  RecurrentCell cell_;
  RecurrentOptions options_;
  std::vector<RecurrentWeights> later_passes_;
};

/// A gated recurrent unit, as PyTorch's nn.GRU with batch_first.
class Gru : public Recurrent {
 public:
  Gru(int64_t in, int64_t hidden, const RecurrentOptions& options = {})
      : Recurrent(RecurrentCell::gru, in, hidden, options) {}
  static Gru from_call(LayerCall& call) {
    const RecurrentOptions options = options_from(call, RecurrentCell::gru);
    return {call.width(), call.integer("hidden"), options};
  }
};

/// Long short-term memory, as PyTorch's nn.LSTM with batch_first.
class Lstm : public Recurrent {
 public:
  Lstm(int64_t in, int64_t hidden, const RecurrentOptions& options = {})
      : Recurrent(RecurrentCell::lstm, in, hidden, options) {}
  static Lstm from_call(LayerCall& call) {
    const RecurrentOptions options = options_from(call, RecurrentCell::lstm);
    return {call.width(), call.integer("hidden"), options};
  }
};

}  // namespace xtape
