// The built-in layers' calls in descriptions.
#include <xtape/layers.hpp>

#include "description.hpp"

namespace xtape {

void detail::list_built_in_layers(const std::function<void(const std::string&, LayerMaker)>& add) {
  const auto layer = [&](const std::string& signature, auto make) { add(signature, on_heap(make)); };
  add("repeat(count, ...)", {});
  layer("residual(...)", Residual::from_call);
  layer("sequential(...)", Sequential::from_call);
  layer("ensemble(count, ...)", Ensemble::from_call);
  layer("linear_path(...)", LinearPath::from_call);
  layer("relative(targets=1, skip=0, level=False, rescale=False, ...)", Relative::from_call);
  layer("number_embedding(numbers=None, width=4, bins=16)", NumberEmbedding::from_call);
  layer("linear(out=None, bias=True)", Linear::from_call);
  layer(R"(feed_forward(hidden, activation="gelu", dropout=0.0, bias=True))", FeedForward::from_call);
  layer("swiglu(hidden)", SwiGlu::from_call);
  layer("dropout(p=0.5)", [](LayerCall& call) { return Dropout(call.number("p")); });
  for (const Activation activation : all_activations()) {
    layer(to_string(activation) + "()", [activation](LayerCall&) { return Activate(activation); });
  }
  layer("tanh()", [](LayerCall&) { return Tanh(); });
  layer("sigmoid()", [](LayerCall&) { return Sigmoid(); });
  layer("layer_norm()", [](LayerCall& call) { return LayerNorm(call.width()); });
  layer("rms_norm()", [](LayerCall& call) { return RmsNorm(call.width()); });
  layer("flatten(channels_first=False)", Flatten::from_call);
  layer("embedding(vocab, width, sparse=False)", Embedding::from_call);
  layer("pos_embed(max_len)", PosEmbed::from_call);
  layer(R"(pool_tokens(mode="mean"))", PoolTokens::from_call);
  layer("attention(heads, dropout=0.0, causal=False)", MultiheadAttention::from_call);
  layer(R"(encoder_layer(heads, hidden, activation="relu", dropout=0.1, norm_first=False, causal=False))",
        EncoderLayer::from_call);
  layer(R"(decoder_layer(heads, hidden, activation="relu", dropout=0.1, norm_first=False, causal=False))",
        DecoderLayer::from_call);
  layer("grouped_attention(heads, kv_heads=None, rotary_base=None, dropout=0.0, causal=False)",
        GroupedAttention::from_call);
  layer("llama_layer(heads, hidden, kv_heads=None, rotary_base=10000.0, eps=1e-6)", LlamaLayer::from_call);
  layer("batch_norm()", BatchNorm::from_call);
  layer("group_norm(groups)", GroupNorm::from_call);
  layer("conv2d(out, kernel, stride=1, padding=0, groups=1, bias=True, dilation=1)", Conv2d::from_call);
  layer(
      "conv_transpose2d(out, kernel, stride=1, padding=0, output_padding=0, groups=1, bias=True, dilation=1)",
      ConvTranspose2d::from_call);
  layer("max_pool2d(kernel, stride=None, padding=0)", MaxPool2d::from_call);
  layer("avg_pool2d(kernel, stride=None, padding=0)", AvgPool2d::from_call);
  layer("global_pool()", GlobalPool::from_call);
  layer("upsample(scale)", Upsample::from_call);
  layer("conv1d(out, kernel, dilation=1, causal=False, stride=1, padding=None, groups=1, bias=True)",
        Conv1d::from_call);
  layer("gru(hidden, layers=1, bidirectional=False, dropout=0.0, bias=True)", Gru::from_call);
  layer("lstm(hidden, layers=1, bidirectional=False, dropout=0.0, bias=True)", Lstm::from_call);
}

}  // namespace xtape
