// A recurrence's checks, and its definition in primitives.
#include "dense.hpp"

namespace xtape {
namespace {

void check_recurrence(RecurrentCell cell, const Tensor& x, const RecurrentWeights& w,
                      const RecurrenceOptions& options) {
  const char* name = name_of(cell);
  require(x.rank() == 3, name, "expected sequences [B, T, D], got {}", x.shape());
  Dense{w.weight_ih, w.bias_ih, true}.check(name, x, x.shape());
  const int64_t batch = x.shape()[0], gates = w.weight_ih.shape()[0], hidden = gates / gate_count(cell);
  require(hidden > 0 && gates % gate_count(cell) == 0 && w.weight_hh.shape() == Shape{gates, hidden}, name,
          "expected weights [{0} * hidden, in] and [{0} * hidden, hidden], got {1} and {2}", gate_count(cell),
          w.weight_ih.shape(), w.weight_hh.shape());
  Dense{w.weight_hh, w.bias_hh, true}.check(name, x, {batch, hidden});

  require(cell == RecurrentCell::lstm || !options.first.cell.defined(), name,
          "the first state has a cell, which only an LSTM takes");
  for (const Tensor& part : {options.first.hidden, options.first.cell}) {
    if (!part.defined()) continue;
    require_same_dtype(name, x, part);
    require(part.shape() == Shape{batch, hidden}, name, "the state is {}, but the input {} needs [{}, {}]",
            part.shape(), x.shape(), batch, hidden);
  }
  if (!options.lengths.defined()) return;
  require(options.lengths.shape() == Shape{batch}, name, "expected lengths [{}] for the input {}, got {}",
          batch, x.shape(), options.lengths.shape());
  require_indices(name, options.lengths, x.shape()[1] + 1, "length");
}

RecurrentState gru_step(const Tensor& input, const Tensor& recalled, const RecurrentState& state) {
  const std::vector<Tensor> from_x = chunk(input, 3, -1), from_state = chunk(recalled, 3, -1);
  const Tensor reset = sigmoid(from_x[0] + from_state[0]);
  const Tensor update = sigmoid(from_x[1] + from_state[1]);
  const Tensor candidate = tanh(from_x[2] + reset * from_state[2]);
  return {candidate + update * (state.hidden - candidate)};
}

RecurrentState lstm_step(const Tensor& input, const Tensor& recalled, const RecurrentState& state) {
  const std::vector<Tensor> gates = chunk(input + recalled, 4, -1);
  const Tensor cell = sigmoid(gates[1]) * state.cell + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(cell), cell};
}

/// x [B, T, D] with zeros from each length on.
Tensor without_padding(const Tensor& x, const Tensor& lengths) {
  if (!lengths.defined()) return x;
  return where(unsqueeze(arange(x.shape()[1], DType::int64) < unsqueeze(lengths, 1), 2), x, 0);
}

RecurrentResult recurrence_definition(RecurrentCell cell, const Tensor& x, const RecurrentWeights& w,
                                      const RecurrenceOptions& options) {
  const bool is_lstm = cell == RecurrentCell::lstm;
  const int64_t length = x.shape()[1], hidden = w.weight_hh.shape()[1];
  RecurrentState state = options.first;
  if (!state.hidden.defined()) state.hidden = zeros({x.shape()[0], hidden}, x.dtype());
  if (!state.cell.defined() && is_lstm) state.cell = zeros(state.hidden.shape(), x.dtype());

  const Tensor projected = linear(x, w.weight_ih, w.bias_ih);
  if (length == 0) return {slice(projected, 2, 0, hidden), state};
  const std::vector<Tensor> inputs = chunk(projected, length, 1);
  std::vector<Tensor> outputs(length);
  for (int64_t step = 0; step < length; ++step) {
    const int64_t t = options.reversed ? length - 1 - step : step;
    const Tensor recalled = linear(state.hidden, w.weight_hh, w.bias_hh);
    RecurrentState next = (is_lstm ? lstm_step : gru_step)(squeeze(inputs[t], 1), recalled, state);
    if (options.lengths.defined()) {
      const Tensor real = unsqueeze(options.lengths, 1) > t;
      next = {where(real, next.hidden, state.hidden),
              is_lstm ? where(real, next.cell, state.cell) : Tensor()};
    }
    state = next;
    outputs[t] = state.hidden;
  }
  return {without_padding(stack(outputs, 1), options.lengths), state};
}

}  // namespace

RecurrentResult recurrence(RecurrentCell cell, const Tensor& x, const RecurrentWeights& weights,
                           const RecurrenceOptions& options) {
  check_recurrence(cell, x, weights, options);
  if (tracing()) return trace::recurrence(cell, x, weights, options);
  const Tensor real = without_padding(x, options.lengths);  // or a NaN there would reach a weight's gradient
  if (!prefer_definition()) return fused_recurrence(cell, real, weights, options);
  const RecurrentResult result = recurrence_definition(cell, real, weights, options);
  return options.gives_last ? result : RecurrentResult{result.output};
}

}  // namespace xtape
