#pragma once

#include "exponential.hpp"

// What a GRU or an LSTM does between its products, and the way back. ops/recurrence.cpp has the same
// formulas in tensors. A row's gates stand side by side, `width` apart, in PyTorch's order.
namespace xtape::kernels::XTAPE_SET {
namespace {

/// One sequence's row of each array in a CellStep.
template <class T>
struct CellRow {
  int64_t width;
  T *gates, *from_state, *hidden, *cell, *output, *previous, *extra;

  CellRow(const CellStep<T>& s, int64_t i)
      : width(s.width),
        gates(s.gates.at(i)),
        from_state(s.from_state.at(i)),
        hidden(s.hidden.at(i)),
        cell(s.cell.at(i)),
        output(s.output.at(i)),
        previous(s.previous.at(i)),
        extra(s.extra.at(i)) {}
};

/// Two registers at a time hide the wait for each exponential, and still fit the register file.
constexpr int cell_vectors = 2;

template <class T>
[[gnu::flatten]] void gru_row(const CellRow<T> row) {
  each_vector<T, cell_vectors>(row.width, [&](int64_t j, auto io) {
    const auto from_x = [&](int gate) { return io.load(row.gates + gate * row.width + j); };
    const auto from_state = [&](int gate) { return io.load(row.from_state + gate * row.width + j); };
    const auto keep = [&](int gate, auto value) { io.store(row.gates + gate * row.width + j, value); };
    const auto reset = formulas::sigmoid(from_x(0) + from_state(0));
    const auto update = formulas::sigmoid(from_x(1) + from_state(1));
    const auto recalled = from_state(2), candidate = tanh(from_x(2) + reset * recalled);
    const auto previous = io.load(row.hidden + j), hidden = candidate + update * (previous - candidate);
    io.store(row.hidden + j, hidden);
    io.store(row.output + j, hidden);
    keep(0, reset), keep(1, update), keep(2, candidate);
    io.store(row.previous + j, previous);
    io.store(row.extra + j, recalled);
  });
}

template <class T>
[[gnu::flatten]] void gru_row_backward(const CellRow<T> row) {
  each_vector<T>(row.width, [&](int64_t j, auto io) {
    const auto kept = [&](int gate) { return io.load(row.gates + gate * row.width + j); };
    const auto give = [&](int gate, auto to_x, auto to_state) {
      io.store(row.gates + gate * row.width + j, to_x);
      io.store(row.from_state + gate * row.width + j, to_state);
    };
    const auto reset = kept(0), update = kept(1), candidate = kept(2);
    const auto g = io.load(row.hidden + j) + io.load(row.output + j);
    const auto d_candidate = g * (1.0 - update) * (1.0 - candidate * candidate);
    const auto d_reset = d_candidate * io.load(row.extra + j) * reset * (1.0 - reset);
    const auto d_update = g * (io.load(row.previous + j) - candidate) * update * (1.0 - update);
    give(0, d_reset, d_reset), give(1, d_update, d_update), give(2, d_candidate, d_candidate * reset);
    io.store(row.extra + j, d_candidate * reset);
    io.store(row.hidden + j, g * update);
  });
}

template <class T>
[[gnu::flatten]] void lstm_row(const CellRow<T> row) {
  each_vector<T, cell_vectors>(row.width, [&](int64_t j, auto io) {
    const auto sum = [&](int gate) {
      return io.load(row.gates + gate * row.width + j) + io.load(row.from_state + gate * row.width + j);
    };
    const auto keep = [&](int gate, auto value) { io.store(row.gates + gate * row.width + j, value); };
    const auto input = formulas::sigmoid(sum(0)), forget = formulas::sigmoid(sum(1));
    const auto candidate = tanh(sum(2)), output = formulas::sigmoid(sum(3));
    const auto old_cell = io.load(row.cell + j), cell = forget * old_cell + input * candidate;
    const auto hidden = output * tanh(cell);
    keep(0, input), keep(1, forget), keep(2, candidate), keep(3, output);
    io.store(row.previous + j, io.load(row.hidden + j));
    io.store(row.extra + j, old_cell);
    io.store(row.cell + j, cell);
    io.store(row.hidden + j, hidden);
    io.store(row.output + j, hidden);
  });
}

template <class T>
[[gnu::flatten]] void lstm_row_backward(const CellRow<T> row) {
  each_vector<T, cell_vectors>(row.width, [&](int64_t j, auto io) {
    const auto kept = [&](int gate) { return io.load(row.gates + gate * row.width + j); };
    const auto give = [&](int gate, auto gradient) {
      io.store(row.gates + gate * row.width + j, gradient);
      io.store(row.from_state + gate * row.width + j, gradient);
    };
    const auto input = kept(0), forget = kept(1), candidate = kept(2), output = kept(3);
    const auto old_cell = io.load(row.extra + j), squashed = tanh(forget * old_cell + input * candidate);
    const auto g = io.load(row.hidden + j) + io.load(row.output + j);
    const auto d_cell = io.load(row.cell + j) + g * output * (1.0 - squashed * squashed);
    give(0, d_cell * candidate * input * (1.0 - input));
    give(1, d_cell * old_cell * forget * (1.0 - forget));
    give(2, d_cell * input * (1.0 - candidate * candidate));
    give(3, g * squashed * output * (1.0 - output));
    io.store(row.cell + j, d_cell * forget);
    io.store(row.hidden + j, 0.0);
  });
}

/// At padding the state passes through, and all else is zero.
template <class T, bool backward>
void cell_step(const CellStep<T>& step) {
  [[maybe_unused]] const FlushDenormals flush;  // a gradient fades on its way through a long sequence
  const auto clear = [&](T* values, int count) {
    __builtin_memset(values, 0, count * step.width * sizeof(T));
  };
  for (int64_t i = 0; i < step.rows; ++i) {
    const CellRow<T> row(step, i);
    const bool is_padding = step.lengths && step.position >= step.lengths[i];
    const int gates = step.is_lstm ? 4 : 3;
    if constexpr (backward) {
      if (is_padding) {
        clear(row.gates, gates), clear(row.from_state, gates), clear(row.extra, 1);
      } else {
        step.is_lstm ? lstm_row_backward(row) : gru_row_backward(row);
      }
    } else if (is_padding) {
      clear(row.output, 1), clear(row.previous, 1);
    } else {
      step.is_lstm ? lstm_row(row) : gru_row(row);
    }
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
