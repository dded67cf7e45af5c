#include <xtape/feed_forward.hpp>

#include <xtape/check.hpp>

namespace xtape {
namespace {

/// A block's first layer, whose errors speak of the block's arguments.
Linear widening(std::string_view operation, int64_t width, int64_t hidden, bool bias) {
  return {checked_size(operation, "width", width), checked_size(operation, "hidden", hidden), {.bias = bias}};
}

Tensor run_block(const Tensor& x, const Linear& up, Activation activation, const Dropout& dropout,
                 const Linear& down) {
  return fused_linear_pair(x, up.weight, up.bias, down.weight, down.bias, activation, dropout.rate());
}

}  // namespace

FeedForward::FeedForward(int64_t width, int64_t hidden, const FeedForwardOptions& options)
    : up(widening("feed_forward", width, hidden, options.bias)),
      dropout(options.dropout),
      down(hidden, width, {.bias = options.bias}),
      activation(options.activation) {}

void FeedForward::check_input(const Shape& input) {
  require(input.size() == 2 || input.size() == 3, "feed_forward",
          "expected [B, D] or [B, T, D], got {}{}; flatten or reshape it first", input,
          input.size() == 4 ? ", which looks like images [B, C, H, W]" : "");
}

Tensor FeedForward::forward(const Tensor& x) const {
  check_input(x.shape());
  return run_block(x, up, activation, dropout, down);
}

void FeedForward::members(Members& m) {
  m("up", up);
  m("dropout", dropout);
  m("down", down);
}

PositionwiseFeedforward::PositionwiseFeedforward(int64_t width, int64_t hidden, double p)
    : fc1(widening("feed_forward", width, hidden, true)), dropout(p), fc2(hidden, width) {}

Tensor PositionwiseFeedforward::forward(const Tensor& x) const {
  return run_block(x, fc1, Activation::relu, dropout, fc2);
}

void PositionwiseFeedforward::members(Members& m) {
  m("fc1", fc1);
  m("dropout", dropout);
  m("fc2", fc2);
}

SwiGlu::SwiGlu(int64_t width, int64_t hidden)
    : gate(widening("swiglu", width, hidden, false)),
      up(width, hidden, {.bias = false}),
      down(hidden, width, {.bias = false}) {}

void SwiGlu::members(Members& m) {
  m("gate", gate);
  m("up", up);
  m("down", down);
}

}  // namespace xtape
