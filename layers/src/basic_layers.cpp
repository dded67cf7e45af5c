#include <xtape/basic_layers.hpp>

#include <cmath>

#include <xtape/check.hpp>
#include <xtape/registry.hpp>

namespace xtape {

Linear::Linear(int64_t in, int64_t out, const LinearOptions& options) {
  const double bound = 1 / std::sqrt(checked_size("linear", "in", in));
  weight = uniform_parameter({checked_size("linear", "out", out), in}, bound);
  if (options.bias) bias = uniform_parameter({out}, bound);
}

Linear Linear::from_call(LayerCall& call) {
  if (call.is_none("out")) {
    require(call.wanted_width > 0, "linear",
            "linear() takes its width from the output's shape, but none is given");
    call.arguments.front().second = call.wanted_width;
    call.infers_width = true;
  }
  call.set_width(call.integer("out"));
  return {call.width(), call.integer("out"), {.bias = call.flag("bias")}};
}

void Linear::members(Members& m) {
  m("weight", weight);
  m("bias", bias);
}

Dropout::Dropout(double p) : p_(p) {
  require(p >= 0 && p < 1, "dropout", "the probability must be at least 0 and below 1, got {}", p);
}

LayerNorm::LayerNorm(int64_t width, double eps)
    : weight(full_parameter({checked_size("layer_norm", "width", width)}, 1)),
      bias(full_parameter({width}, 0)),
      eps_(eps) {}

void LayerNorm::members(Members& m) {
  m("weight", weight);
  m("bias", bias);
}

RmsNorm::RmsNorm(int64_t width, std::optional<double> eps)
    : weight(full_parameter({checked_size("rms_norm", "width", width)}, 1)), eps_(eps) {}

Tensor RmsNorm::forward(const Tensor& x) const {
  return eps_ ? rms_norm(x, weight, *eps_) : rms_norm(x, weight);
}

Flatten Flatten::from_call(LayerCall& call) {
  call.output = {call.input[0], call.input.row_elements()};
  call.streams = false;
  return Flatten(FlattenOptions{call.flag("channels_first")});
}

Tensor Flatten::forward(const Tensor& x) const {
  require(x.rank() >= 2, "flatten", "expected a batch [B, ...] with two axes or more, got {}", x.shape());
  cache_slot("flatten", false);
  const Tensor real = zero_padding(x);
  return flatten(options_.channels_first && x.rank() > 2 ? transpose(flatten(real, 1, -2)) : real, 1);
}

}  // namespace xtape
