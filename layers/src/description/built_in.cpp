// The built-in layers' calls in descriptions.
#include <xtape/check.hpp>
#include <xtape/layers.hpp>

#include "layer_table.hpp"

namespace xtape {
namespace {

Linear make_linear(LayerCall& call) {
  if (call.is_none("out")) {
    require(call.wanted_width > 0, "linear",
            "linear() takes its width from the output's shape, but none is given");
    call.arguments.front().second = call.wanted_width;
  }
  call.set_width(call.integer("out"));
  return {call.width(), call.integer("out"), {.bias = call.flag("bias")}};
}

FeedForward make_feed_forward(LayerCall& call) {
  FeedForward::check_input(call.input);
  FeedForward block(call.width(), call.integer("hidden"),
                    {.activation = parse_activation(call.text("activation")),
                     .dropout = call.number("dropout"),
                     .bias = call.flag("bias")});
  call.scratch = 2 * call.integer("hidden");
  return block;
}

SwiGlu make_swiglu(LayerCall& call) {
  SwiGlu block(call.width(), call.integer("hidden"));
  call.scratch = 4 * call.integer("hidden");
  return block;
}

Flatten make_flatten(LayerCall& call) {
  call.output = {call.input[0], call.input.row_elements()};
  call.streams = false;
  return {};
}

Embedding make_embedding(LayerCall& call) {
  call.output.push_back(1);
  call.set_width(call.integer("width"));
  return {call.integer("vocab"), call.integer("width")};
}

PosEmbed make_pos_embed(LayerCall& call) {
  require_sequence("pos_embed", call.input);
  PosEmbed layer(call.integer("max_len"), call.width());
  PosEmbed::check_length(call.input[1], call.integer("max_len"));
  return layer;
}

PoolTokens make_pool_tokens(LayerCall& call) {
  require_sequence("pool_tokens", call.input);
  call.output = {call.input[0], call.width()};
  call.streams = false;
  return PoolTokens(call.text("mode"));
}

MultiheadAttention make_attention(LayerCall& call) {
  require_sequence("attention", call.input);
  MultiheadAttention layer(call.width(), call.integer("heads"),
                           {.dropout = call.number("dropout"), .causal = call.flag("causal")});
  call.streams = call.flag("causal");
  call.scratch = 8 * call.width();
  return layer;
}

EncoderLayer make_encoder_layer(LayerCall& call) {
  require_sequence("encoder_layer", call.input);
  EncoderLayer layer(call.width(), call.integer("heads"), call.integer("hidden"),
                     {.activation = parse_activation(call.text("activation")),
                      .dropout = call.number("dropout"),
                      .norm_first = call.flag("norm_first"),
                      .causal = call.flag("causal")});
  call.streams = call.flag("causal");
  call.scratch = 12 * call.width() + 2 * call.integer("hidden");
  return layer;
}

}  // namespace

void detail::list_built_in_layers(const std::function<void(const std::string&, LayerMaker)>& add) {
  const auto layer = [&](const std::string& signature, auto make) { add(signature, on_heap(make)); };
  add("residual(...)", {});
  add("repeat(count, ...)", {});
  layer("linear(out=None, bias=True)", make_linear);
  layer(R"(feed_forward(hidden, activation="gelu", dropout=0.0, bias=True))", make_feed_forward);
  layer("swiglu(hidden)", make_swiglu);
  layer("dropout(p=0.5)", [](LayerCall& call) { return Dropout(call.number("p")); });
  for (const Activation activation : all_activations()) {
    layer(to_string(activation) + "()", [activation](LayerCall&) { return Activate(activation); });
  }
  layer("tanh()", [](LayerCall&) { return Tanh(); });
  layer("sigmoid()", [](LayerCall&) { return Sigmoid(); });
  layer("layer_norm()", [](LayerCall& call) { return LayerNorm(call.width()); });
  layer("rms_norm()", [](LayerCall& call) { return RmsNorm(call.width()); });
  layer("flatten()", make_flatten);
  layer("embedding(vocab, width)", make_embedding);
  layer("pos_embed(max_len)", make_pos_embed);
  layer(R"(pool_tokens(mode="mean"))", make_pool_tokens);
  layer("attention(heads, dropout=0.0, causal=False)", make_attention);
  layer(R"(encoder_layer(heads, hidden, activation="relu", dropout=0.1, norm_first=False, causal=False))",
        make_encoder_layer);
  layer("batch_norm()", BatchNorm::from_call);
  layer("conv1d(out, kernel, dilation=1, causal=False)", Conv1d::from_call);
  layer("gru(hidden)", Gru::from_call);
}

}  // namespace xtape
