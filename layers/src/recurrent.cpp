#include <xtape/recurrent.hpp>

#include <cmath>

#include <xtape/check.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/pool.hpp>

namespace xtape {
namespace {

/// Far more than anyone trains. It keeps a slip in a description from making tensors without end.
constexpr int64_t most_recurrent_layers = 256;

}  // namespace

Recurrent::Recurrent(RecurrentCell cell, int64_t in, int64_t hidden, const RecurrentOptions& options)
    : cell_(cell), options_(options) {
  const char* name = name_of(cell);
  const int64_t gates = gate_count(cell) * checked_size(name, "hidden", hidden);
  checked_size(name, "in", in);
  require(options.layers >= 1 && options.layers <= most_recurrent_layers, name,
          "layers must be 1 to {}, got {}", most_recurrent_layers, options.layers);
  require(options.dropout >= 0 && options.dropout < 1, name, "dropout must be at least 0 and below 1, got {}",
          options.dropout);

  const double bound = 1 / std::sqrt(hidden);
  const auto bias = [&] { return options.bias ? uniform_parameter({gates}, bound) : Tensor(); };
  const auto fresh = [&](int64_t pass) -> RecurrentWeights {
    const int64_t width = pass < directions() ? in : directions() * hidden;
    return {uniform_parameter({gates, width}, bound), uniform_parameter({gates, hidden}, bound), bias(),
            bias()};
  };
  const RecurrentWeights first = fresh(0);
  weight_ih_l0 = first.weight_ih, weight_hh_l0 = first.weight_hh;
  bias_ih_l0 = first.bias_ih, bias_hh_l0 = first.bias_hh;
  for (int64_t pass = 1; pass < passes(); ++pass) later_passes_.push_back(fresh(pass));
}

RecurrentOptions Recurrent::options_from(LayerCall& call, RecurrentCell cell) {
  require_sequence(name_of(cell), call.input);
  const RecurrentOptions options{call.integer("layers"), call.flag("bidirectional"), call.number("dropout"),
                                 call.flag("bias")};
  call.set_width(checked_size(name_of(cell), "hidden", call.integer("hidden")) *
                 (options.bidirectional ? 2 : 1));
  // Each pass keeps its gates, two more values for each of its own, and its output.
  call.scratch = std::clamp<int64_t>(options.layers, 1, most_recurrent_layers) * (gate_count(cell) + 3) *
                 call.output.back();
  call.streams = !options.bidirectional;
  return options;
}

void Recurrent::members(Members& m) {
  const auto list = [&](int64_t pass, Tensor& weight_ih, Tensor& weight_hh, Tensor& bias_ih,
                        Tensor& bias_hh) {
    const std::string suffix =
        fmt::format("_l{}{}", pass / directions(), pass % directions() ? "_reverse" : "");
    m("weight_ih" + suffix, weight_ih);
    m("weight_hh" + suffix, weight_hh);
    m("bias_ih" + suffix, bias_ih);
    m("bias_hh" + suffix, bias_hh);
  };
  list(0, weight_ih_l0, weight_hh_l0, bias_ih_l0, bias_hh_l0);
  int64_t pass = 0;
  for (RecurrentWeights& w : later_passes_) list(++pass, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh);
}

Tensor Recurrent::forward(const Tensor& x) const { return run_layers(x, lengths_for(x), {}); }

RecurrentResult Recurrent::run(const Tensor& x, const RecurrentState& first, const Tensor& lengths) const {
  const Scope running = scope();
  require_sequence(name_of(cell_), x.shape());
  const Shape shape = {passes(), x.shape()[0], weight_hh_l0.shape()[1]};
  const auto part = [&](const Tensor& all, int64_t pass) {
    if (!all.defined()) return all;
    require(all.shape() == shape, name_of(cell_),
            "the first state must be [layers * directions, B, hidden], here {}, got {}", shape, all.shape());
    return all[pass];
  };
  pool::Vector<RecurrentState> states;
  for (int64_t pass = 0; pass < passes(); ++pass)
    states.push_back({part(first.hidden, pass), part(first.cell, pass)});

  const Tensor output = run_layers(x, lengths.defined() ? lengths : lengths_for(x), states);
  const auto joined = [&](Tensor RecurrentState::*member) {
    if (!(states[0].*member).defined()) return Tensor();
    if (passes() == 1) return unsqueeze(states[0].*member, 0);
    std::vector<Tensor> parts;
    for (const RecurrentState& state : states) parts.push_back(state.*member);
    return stack(parts);
  };
  return {output, {joined(&RecurrentState::hidden), joined(&RecurrentState::cell)}};
}

Tensor Recurrent::run_layers(Tensor x, const Tensor& lengths, std::span<RecurrentState> states) const {
  const auto run = [&](int64_t pass) {
    return run_pass(pass, x, lengths, states.empty() ? nullptr : &states[pass]);
  };
  for (int64_t pass = 0; pass < passes(); pass += directions()) {
    if (pass > 0 && training() && options_.dropout > 0) x = dropout(x, options_.dropout);
    x = options_.bidirectional ? concat({run(pass), run(pass + 1)}, -1) : run(pass);
  }
  return x;
}

Tensor Recurrent::run_pass(int64_t pass, const Tensor& x, const Tensor& lengths,
                           RecurrentState* state) const {
  Tensor* const past_hidden = cache_slot(name_of(cell_), !options_.bidirectional);
  Tensor* const past_cell = cache_slot(name_of(cell_), !options_.bidirectional);
  RecurrenceOptions options{.lengths = lengths,
                            .reversed = pass % directions() == 1,
                            .gives_last = state != nullptr || past_hidden != nullptr};
  if (state) options.first = *state;
  if (past_hidden && past_hidden->defined()) options.first = {*past_hidden, *past_cell};

  const RecurrentWeights weights = pass == 0
                                       ? RecurrentWeights{weight_ih_l0, weight_hh_l0, bias_ih_l0, bias_hh_l0}
                                       : later_passes_[pass - 1];
  const RecurrentResult result = recurrence(cell_, x, weights, options);
  if (state) *state = result.last;
  if (past_hidden) *past_hidden = result.last.hidden, *past_cell = result.last.cell;
  return result.output;
}

}  // namespace xtape
