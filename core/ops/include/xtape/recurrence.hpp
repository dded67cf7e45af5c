#pragma once

#include <xtape/tensor.hpp>

// One pass of a GRU or an LSTM along a batch of sequences. The layers Gru and Lstm are made of these.
namespace xtape {

enum class RecurrentCell { gru, lstm };

constexpr const char* name_of(RecurrentCell cell) { return cell == RecurrentCell::lstm ? "lstm" : "gru"; }
/// In PyTorch's order: a GRU's reset, update and candidate; an LSTM's input, forget, candidate and output.
constexpr int64_t gate_count(RecurrentCell cell) { return cell == RecurrentCell::lstm ? 4 : 3; }

/// [gates · hidden, in] and [gates · hidden, hidden]. The biases, [gates · hidden], may be undefined.
struct RecurrentWeights {
  Tensor weight_ih, weight_hh, bias_ih = {}, bias_hh = {};
};

/// What is carried from one position to the next. Only an LSTM has a `cell`. Undefined stands for zeros.
struct RecurrentState {
  Tensor hidden = {}, cell = {};
};

struct RecurrentResult {
  Tensor output;
  RecurrentState last = {};
};

struct RecurrenceOptions {
  /// Each [B, hidden].
  RecurrentState first = {};
  /// int64 [B]: from each sequence's length on, the output is zero and the state stays as it is.
  Tensor lengths = {};
  /// Goes from each sequence's end to its start.
  bool reversed = false;
  /// If false, `last` is left undefined, which saves a copy of the output.
  bool gives_last = true;
};

/// From x [B, T, in] to the hidden state at each position, [B, T, hidden], and the state after the last step.
RecurrentResult recurrence(RecurrentCell cell, const Tensor& x, const RecurrentWeights& weights,
                           const RecurrenceOptions& options = {});

}  // namespace xtape
