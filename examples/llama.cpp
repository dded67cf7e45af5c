// A Llama-style model loads weights under Hugging Face's names, and decodes with a cache.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

// As in the model's config.json.
constexpr int64_t vocab_size = 50, hidden_size = 32, intermediate_size = 64, num_hidden_layers = 2;
constexpr int64_t num_attention_heads = 4, num_key_value_heads = 2;
constexpr double rope_theta = 10000, rms_norm_eps = 1e-5;

Sequential llama() {
  Sequential model, layers;
  const LlamaLayerOptions options{
      .kv_heads = num_key_value_heads, .rotary = RotaryOptions{.base = rope_theta}, .eps = rms_norm_eps};
  for (int i = 0; i < num_hidden_layers; ++i)
    layers.add(LlamaLayer(hidden_size, num_attention_heads, intermediate_size, options));
  model.add("embed_tokens", Embedding(vocab_size, hidden_size));
  model.add("layers", std::move(layers));
  model.add("norm", RmsNorm(hidden_size, rms_norm_eps));
  model.add("lm_head", Linear(hidden_size, vocab_size, {.bias = false}));
  return model;
}

/// Random weights with the names and shapes that LlamaForCausalLM saves, in place of a download.
void write_made_up_weights(const std::string& path) {
  constexpr int64_t width = hidden_size, narrow = width / num_attention_heads * num_key_value_heads;
  State weights{{"model.embed_tokens.weight", randn({vocab_size, width})},
                {"model.norm.weight", ones({width})},
                {"lm_head.weight", randn({vocab_size, width})}};
  const std::map<std::string, Shape> shapes{
      {"self_attn.q_proj", {width, width}},          {"self_attn.k_proj", {narrow, width}},
      {"self_attn.v_proj", {narrow, width}},         {"self_attn.o_proj", {width, width}},
      {"mlp.gate_proj", {intermediate_size, width}}, {"mlp.up_proj", {intermediate_size, width}},
      {"mlp.down_proj", {width, intermediate_size}}, {"input_layernorm", {width}},
      {"post_attention_layernorm", {width}}};
  for (int i = 0; i < num_hidden_layers; ++i) {
    for (const auto& [name, shape] : shapes)
      weights["model.layers." + std::to_string(i) + '.' + name + ".weight"] = 0.5 * randn(shape);
  }
  write_safetensors(path, weights);
}

int main() {
  manual_seed(0);
  write_made_up_weights("model.safetensors");
  Sequential model = llama();
  model.load_state(read_safetensors("model.safetensors").tensors, {.rename = {{"model", ""}}});
  model.eval();

  Tensor text({1, 7, 7, 3}, {1, 4}), fresh = text;
  std::vector<Tensor> logits;
  Cache cache;  // the first call takes the prompt, and each later one a single token
  for (int i = 0; i < 12; ++i) {
    logits.push_back(model(fresh, {.cache = &cache}));
    fresh = argmax(select(logits.back(), 1, -1), -1, true);
    text = concat({text, fresh}, 1);
  }
  const double difference = amax(abs(concat(logits, 1) - model(slice(text, 1, 0, -1)))).item();
  std::cout << text << "\nlargest difference from one call on the whole text: " << difference << '\n';
  return difference < 1e-3 ? 0 : 1;
}
