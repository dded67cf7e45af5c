#pragma once

#include <optional>

#include <xtape/tensor.hpp>

// The operations of neural networks.
namespace xtape {

/// In the order of `formulas::Activations`.
enum class Activation { gelu, gelu_tanh, relu, silu, quick_gelu, gelu_sigmoid = quick_gelu };

Activation parse_activation(std::string_view name);
std::string to_string(Activation activation);
std::vector<Activation> all_activations();

Tensor activate(const Tensor& x, Activation activation);
inline Tensor gelu(const Tensor& x) { return activate(x, Activation::gelu); }
inline Tensor gelu_tanh(const Tensor& x) { return activate(x, Activation::gelu_tanh); }
inline Tensor relu(const Tensor& x) { return activate(x, Activation::relu); }
inline Tensor silu(const Tensor& x) { return activate(x, Activation::silu); }
inline Tensor quick_gelu(const Tensor& x) { return activate(x, Activation::quick_gelu); }
Tensor leaky_relu(const Tensor& x, double slope = 0.01);
Tensor sigmoid(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor softmax(const Tensor& x, int64_t axis = -1);
Tensor log_softmax(const Tensor& x, int64_t axis = -1);

/// x · weightᵀ + bias, for a weight [out, in].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
/// Zeroes each element with probability p, and scales the rest by 1 / (1 - p).
Tensor dropout(const Tensor& x, double p);
/// Over the last axis. The weight and the bias may be undefined.
Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);
/// Without an `eps`, the dtype's machine epsilon, as in PyTorch.
Tensor rms_norm(const Tensor& x, const Tensor& weight = {});
Tensor rms_norm(const Tensor& x, const Tensor& weight, double eps);
/// The result of `batch_norm`, and each column's mean and biased variance as constants.
struct BatchNormalized {
  Tensor y, mean, variance;
};
/// Normalises each column of [N, D] by its own statistics.
BatchNormalized batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps = 1e-5);
/// Normalises the last axis by the given statistics.
Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                  const Tensor& variance, double eps = 1e-5);

struct EmbeddingOptions {
  /// Give the weight a gradient in just the rows that are taken, so that optimizers can skip the others.
  bool sparse = false;
};
/// The rows of a weight [vocabulary, width] at the int64 ids.
Tensor embedding(const Tensor& ids, const Tensor& weight, const EmbeddingOptions& options = {});

/// f(x · w_up + b_up) · w_down + b_down, for weights [in, hidden] and [hidden, out].
Tensor feedforward(const Tensor& x, const Tensor& w_up, const Tensor& w_down, const Tensor& b_up = {},
                   const Tensor& b_down = {}, Activation activation = Activation::silu);
/// linear(dropout(f(linear(x, w_up, b_up))), w_down, b_down) in one operation: weights are [out, in].
Tensor fused_linear_pair(const Tensor& x, const Tensor& w_up, const Tensor& b_up, const Tensor& w_down,
                         const Tensor& b_down, Activation activation, double dropout = 0);

struct AttentionOptions {
  /// Added to the scores, where -inf hides a key: [queries, keys], [B, queries, keys], or
  /// [B, heads, queries, keys], in which any of the first three may be 1.
  Tensor mask = {};
  /// int64 [B]: the keys from each sequence's length on are hidden.
  Tensor lengths = {};
  double dropout = 0;
  /// Query i sees keys 0 to `first_query` + i.
  bool causal = false;
  /// The first query's position among the keys, for `causal`. With more keys than queries it must be given:
  /// keys - queries if the queries are the newest positions, or 0 for PyTorch's `is_causal`.
  std::optional<int64_t> first_query = {};
  /// Shaped as `mask` is, and of any dtype: a query sees the keys where this is not zero.
  Tensor visible = {};
  /// How many of the positions of k and v are keys, if not all. The rest is room for more, and is never read.
  std::optional<int64_t> key_count = {};
};

/// softmax(q · kᵀ / √D + mask) · v on [B, heads, T, D]. A query that sees no key gives zeros.
/// k and v may have fewer heads than q: each of theirs then serves a run of q's.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});
/// The same from a packed projection [B, T, 3 · width] to joined heads [B, T, width], with no copies.
Tensor self_attention(const Tensor& qkv, int64_t heads, const AttentionOptions& options = {});

struct RotaryOptions {
  double base = 10000;
  /// Pair neighbouring features, as Meta's Llama code does. By default feature i is paired with i + D / 2, as
  /// in Hugging Face's.
  bool interleaved = false;
};
/// Rotary positions for [..., T, D]: turns feature pair i by the angle position / base^(2i / D). The
/// positions count from `first_position`.
Tensor rotary(const Tensor& x, int64_t first_position = 0, const RotaryOptions& options = {});

}  // namespace xtape
