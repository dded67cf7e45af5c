#include <xtape/runtime.hpp>

#include "cpu/loops/repeated_product.hpp"
#include "dense.hpp"

// The fused recurrence. Only the state's product has to wait for the step before it. So the input's product
// comes first, and on the way back the weights' gradients come last, each as one large product over all
// positions. In between, each thread takes its own sequences from end to end and waits for no other.
namespace xtape {
namespace {

/// The arrays that a walk along the sequences reads and writes, with a row for each position.
/// kernels::CellStep says what they hold. Without a tape, `previous` and `extra` are undefined.
struct Walk {
  RecurrentCell cell;
  int64_t batch, length, width;
  bool reversed;
  Tensor lengths = {}, gates = {}, previous = {}, extra = {};

  bool is_lstm() const { return cell == RecurrentCell::lstm; }
  int64_t positions() const { return batch * length; }
  int64_t gates_width() const { return gate_count(cell) * width; }
  /// An entry on the tape has one result. So the last state, where it is wanted, stands in further rows after
  /// the output: the hidden state's, and then the cell's.
  int64_t rows_with_last() const { return positions() + (is_lstm() ? 2 : 1) * batch; }

  /// Calls `body(first, count)` on runs of sequences.
  template <class T, class Body>
  void each_share(const RepeatedProduct<T>& product, Body body) const {
    // A weight that does not fit L2 is fetched at every step, which takes a few rows' work to hide. With
    // fewer rows than that, the threads do better to divide each product, and keep a part of the weight each.
    constexpr int64_t l2_bytes = 384 * 1024, rows_to_hide_fetching = 4;
    const int64_t weights = gates_width() * width;
    const int64_t least_rows = weights * int64_t{sizeof(T)} > l2_bytes ? rows_to_hide_fetching : 1;
    const int64_t shares =
        product.is_packed() ? std::clamp<int64_t>(batch / least_rows, 1, num_threads()) : 1;
    const double nanoseconds = cost::product<T>(1.0 * positions() * weights) +
                               cost::formula.of<T>(1.0 * positions() * gates_width());
    share_ranges(shares, nanoseconds, [&](int64_t begin, int64_t end) {
      const int64_t first = batch * begin / shares;
      body(first, batch * end / shares - first);
    });
  }
};

/// One thread's sequences on a walk. Their running state is in memory of its own, so that threads share no
/// cache line.
template <class T>
class Walker {
 public:
  /// `output` is the first row of the output or, on the way back, of its gradient.
  Walker(const Walk& walk, int64_t first, int64_t count, T* output)
      : walk_(walk),
        first_(first),
        count_(count),
        output_(output),
        state_(zeros({3, count, walk.width}, dtype_of<T>)),
        from_state_(empty({count, walk.gates_width()}, dtype_of<T>)) {}

  /// Copy these sequences' rows of two arrays [B, width], either of which may be null.
  void load_state(const T* hidden, const T* cell) const {
    if (hidden) std::copy_n(hidden + first_ * walk_.width, count_ * walk_.width, part(0).data);
    if (cell) std::copy_n(cell + first_ * walk_.width, count_ * walk_.width, part(1).data);
  }
  void store_state(T* hidden, T* cell) const {
    if (hidden) std::copy_n(part(0).data, count_ * walk_.width, hidden + first_ * walk_.width);
    if (cell) std::copy_n(part(1).data, count_ * walk_.width, cell + first_ * walk_.width);
  }

  kernels::CellStep<T> step(int64_t number) const {
    const int64_t position = walk_.reversed ? walk_.length - 1 - number : number;
    const auto at_position = [&](T* all, int64_t width) -> kernels::Matrix<T> {
      if (!all) return part(2);  // written, and never read
      return {all + (first_ * walk_.length + position) * width, walk_.length * width};
    };
    return {.is_lstm = walk_.is_lstm(),
            .rows = count_,
            .width = walk_.width,
            .position = position,
            .lengths = walk_.lengths.defined() ? raw<int64_t>(walk_.lengths) + first_ : nullptr,
            .hidden = part(0),
            .cell = part(1),
            .from_state = {raw<T>(from_state_), walk_.gates_width()},
            .gates = at_position(raw<T>(walk_.gates), walk_.gates_width()),
            .output = at_position(output_, walk_.width),
            .previous = at_position(raw<T>(walk_.previous), walk_.width),
            .extra = at_position(raw<T>(walk_.extra), walk_.width)};
  }

 private:
  kernels::Matrix<T> part(int64_t i) const {
    return {raw<T>(state_) + i * count_ * walk_.width, walk_.width};
  }

  const Walk& walk_;
  int64_t first_, count_;
  T* output_;
  Tensor state_, from_state_;
};

/// Where the last hidden state and the last cell are in a result, or in its gradient; null if they are not.
template <class T>
std::array<T*, 2> last_state_in(const Tensor& result, const Walk& walk) {
  if (rows_of(result) == walk.positions()) return {};
  T* const hidden = row_at<T>(result, walk.positions());
  return {hidden, walk.is_lstm() ? hidden + walk.batch * walk.width : nullptr};
}

template <class T>
void walk_forward(const Walk& walk, const Dense& recall, const RecurrentState& first_state,
                  const Tensor& result) {
  const RepeatedProduct<T> product(walk.width, walk.gates_width(), recall.matrix<T>(), walk.length);
  const auto cell_step = float_loops<T>().cell_step;
  const std::array<T*, 2> last = last_state_in<T>(result, walk);
  walk.each_share(product, [&](int64_t first, int64_t count) {
    const Walker<T> walker(walk, first, count, raw<T>(result));
    walker.load_state(raw<T>(first_state.hidden), raw<T>(first_state.cell));
    for (int64_t number = 0; number < walk.length; ++number) {
      const kernels::CellStep<T> step = walker.step(number);
      product(count, step.hidden, step.from_state, raw<T>(recall.bias), false);
      cell_step(step);
    }
    walker.store_state(last[0], last[1]);
  });
}

/// Leaves the gates' gradients in `walk.gates`.
template <class T>
void walk_back(const Walk& walk, const Dense& recall, const Tensor& g, const RecurrentState& d_first) {
  const RepeatedProduct<T> product(walk.gates_width(), walk.width, recall.matrix<T>().transposed(),
                                   walk.length);
  const auto cell_step_backward = float_loops<T>().cell_step_backward;
  const std::array<T*, 2> d_last = last_state_in<T>(g, walk);
  walk.each_share(product, [&](int64_t first, int64_t count) {
    const Walker<T> walker(walk, first, count, raw<T>(g));
    walker.load_state(d_last[0], d_last[1]);
    for (int64_t number = walk.length - 1; number >= 0; --number) {
      const kernels::CellStep<T> step = walker.step(number);
      cell_step_backward(step);
      if (number > 0 || d_first.hidden.defined()) product(count, step.from_state, step.hidden, nullptr, true);
    }
    walker.store_state(raw<T>(d_first.hidden), raw<T>(d_first.cell));
  });
}

/// The positions of the entry's inputs. Each bias follows its weight.
enum RecurrenceInput { x_at = 0, weight_ih_at = 1, weight_hh_at = 3, hidden_at = 5, cell_at = 6 };

void recurrence_backward(const Tensor& g, Gradients& gradients, const Walk& walk, const Tensor& x,
                         const Dense& project, const Dense& recall) {
  const auto room_for = [&](size_t input, const Shape& shape) {
    return gradients.needs(input) ? empty(shape, x.dtype()) : Tensor();
  };
  Tensor dx = room_for(x_at, x.shape());
  RecurrentState d_first{room_for(hidden_at, {walk.batch, walk.width}),
                         room_for(cell_at, {walk.batch, walk.width})};
  const RowBlocks blocks(walk.positions(), std::max(project.weight.size(), recall.weight.size()));
  DenseBackward project_backward(project, blocks, gradients, weight_ih_at),
      recall_backward(recall, blocks, gradients, weight_hh_at);
  with_float(x.dtype(), [&]<class T>(T) {
    walk_back<T>(walk, recall, g, d_first);
    blocks.each([&](int64_t block, int64_t first, int64_t rows) {
      const T* const d_gates = row_at<T>(walk.gates, first);
      project_backward.run<T>(block, rows, row_at<T>(x, first), d_gates, row_at<T>(dx, first));
      // A GRU's reset gate scales the state's share of the candidate, which so has a gradient of its own.
      for (int64_t row = first; row < first + rows && !walk.is_lstm(); ++row)
        std::copy_n(row_at<T>(walk.extra, row), walk.width, row_at<T>(walk.gates, row) + 2 * walk.width);
      recall_backward.run<T>(block, rows, row_at<T>(walk.previous, first), d_gates, nullptr);
    });
  });
  gradients.give(x_at, std::move(dx));
  project_backward.finish();
  recall_backward.finish();
  gradients.give(hidden_at, std::move(d_first.hidden));
  gradients.give(cell_at, std::move(d_first.cell));
}

}  // namespace

RecurrentResult fused_recurrence(RecurrentCell cell, const Tensor& x, const RecurrentWeights& w,
                                 const RecurrenceOptions& options) {
  const RecurrentState& first = options.first;
  const Walk sizes{cell, x.shape()[0], x.shape()[1], w.weight_hh.shape()[1], options.reversed};
  const int64_t positions = sizes.positions(), width = sizes.width;
  Walk walk = sizes;
  walk.lengths = options.lengths;
  walk.gates = empty({positions, walk.gates_width()}, x.dtype());
  if (recording(x, w.weight_ih, w.bias_ih, w.weight_hh, w.bias_hh, first.hidden, first.cell)) {
    walk.previous = empty({positions, width}, x.dtype());
    walk.extra = empty({positions, width}, x.dtype());
  }
  const Shape output_shape = x.shape().with(-1, width);
  Tensor result = empty(options.gives_last ? Shape{walk.rows_with_last(), width} : output_shape, x.dtype());
  with_float(x.dtype(), [&]<class T>(T) {
    const Dense project{w.weight_ih, w.bias_ih, true};
    RowBlocks(positions, w.weight_ih.size()).each([&](int64_t, int64_t first_row, int64_t rows) {
      project.forward<T>(rows, row_at<T>(x, first_row), row_at<T>(walk.gates, first_row));
    });
    walk_forward<T>(walk, {w.weight_hh, w.bias_hh, true}, first, result);
  });

  record_jointly(name_of(cell), result,
                 saved(x, w.weight_ih, w.weight_hh, walk.lengths, walk.gates, walk.previous, walk.extra),
                 inputs(x, w.weight_ih, w.bias_ih, w.weight_hh, w.bias_hh, first.hidden, first.cell),
                 [sizes](const Tensor& g, Gradients& gradients, const Tensor& x, const Tensor& weight_ih,
                         const Tensor& weight_hh, const Tensor& lengths, const Tensor& gates,
                         const Tensor& previous, const Tensor& extra) {
                   const auto to_overwrite = [&](const Tensor& kept) {
                     return gradients.is_last_pass() ? kept : kept.clone();
                   };
                   Walk back = sizes;
                   back.lengths = lengths, back.previous = previous;
                   back.gates = to_overwrite(gates), back.extra = to_overwrite(extra);
                   recurrence_backward(g, gradients, back, x, {weight_ih, {}, true}, {weight_hh, {}, true});
                 });
  if (!options.gives_last) return {result};
  const auto rows = [&](int64_t start, int64_t count) { return slice(result, 0, start, start + count); };
  return {
      reshape(rows(0, positions), output_shape),
      {rows(positions, walk.batch), walk.is_lstm() ? rows(positions + walk.batch, walk.batch) : Tensor()}};
}

}  // namespace xtape
