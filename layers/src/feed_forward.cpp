#include <xtape/feed_forward.hpp>

#include <xtape/check.hpp>
#include <xtape/registry.hpp>

namespace xtape {
namespace {

/// A block's first layer, whose errors speak of the block's arguments.
Linear widening(std::string_view operation, int64_t width, int64_t hidden, bool bias) {
  return {checked_size(operation, "width", width), checked_size(operation, "hidden", hidden), {.bias = bias}};
}

void check_block_input(const Shape& input) {
  require(input.size() == 2 || input.size() == 3, "feed_forward",
          "expected [B, D] or [B, T, D], got {}{}; flatten or reshape it first", input,
          input.size() == 4 ? ", which looks like images [B, H, W, C]" : "");
}

Tensor run_block(const Tensor& x, const Linear& up, Activation activation, const Dropout& dropout,
                 const Linear& down) {
  if (up.replaced() || dropout.replaced() || down.replaced())
    return down(dropout(activate(up(x), activation)));
  return fused_linear_pair(x, up.weight, up.bias, down.weight, down.bias, activation, dropout.rate());
}

}  // namespace

FeedForward::FeedForward(int64_t width, int64_t hidden, const FeedForwardOptions& options)
    : up(widening("feed_forward", width, hidden, options.bias)),
      dropout(options.dropout),
      down(hidden, width, {.bias = options.bias}),
      activation(options.activation) {}

FeedForward FeedForward::from_call(LayerCall& call) {
  check_block_input(call.input);
  FeedForward block(call.width(), call.integer("hidden"),
                    {.activation = parse_activation(call.text("activation")),
                     .dropout = call.number("dropout"),
                     .bias = call.flag("bias")});
  call.scratch = 2 * call.integer("hidden");
  return block;
}

Tensor FeedForward::forward(const Tensor& x) const {
  check_block_input(x.shape());
  return run_block(x, up, activation, dropout, down);
}

void FeedForward::members(Members& m) {
  m.replaceable("up", up);
  m.replaceable("dropout", dropout);
  m.replaceable("down", down);
}

PositionwiseFeedforward::PositionwiseFeedforward(int64_t width, int64_t hidden, double p)
    : fc1(widening("feed_forward", width, hidden, true)), dropout(p), fc2(hidden, width) {}

Tensor PositionwiseFeedforward::forward(const Tensor& x) const {
  return run_block(x, fc1, Activation::relu, dropout, fc2);
}

void PositionwiseFeedforward::members(Members& m) {
  m.replaceable("fc1", fc1);
  m.replaceable("dropout", dropout);
  m.replaceable("fc2", fc2);
}

SwiGlu::SwiGlu(int64_t width, int64_t hidden)
    : gate(widening("swiglu", width, hidden, false)),
      up(width, hidden, {.bias = false}),
      down(hidden, width, {.bias = false}) {}

SwiGlu SwiGlu::from_call(LayerCall& call) {
  SwiGlu block(call.width(), call.integer("hidden"));
  call.scratch = 4 * call.integer("hidden");
  return block;
}

void SwiGlu::members(Members& m) {
  m.replaceable("gate", gate);
  m.replaceable("up", up);
  m.replaceable("down", down);
}

}  // namespace xtape
