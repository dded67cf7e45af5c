// Networks and functions that both formats must hold.
#pragma once

#include <cmath>

#include <xtape/layers.hpp>

#include "samples.hpp"

namespace xtape::testing {

/// A model whose weights and statistics are all unlike their initial values.
inline Model shaken(Network network, const Encoding* encoding = nullptr) {
  manual_seed(2);
  State state = network.state();
  for (auto& [name, tensor] : state) {
    if (tensor.dtype() != DType::int64) tensor = tensor + 0.2 * rand(tensor.shape(), tensor.dtype()) - 0.1;
  }
  network.load_state(state);
  return encoding ? Model(std::move(network), *encoding) : Model(std::move(network));
}

inline Model shaken(const Encoding& encoding, const std::string& description, DType dtype = DType::float32) {
  manual_seed(2);
  return shaken(Network(description, {encoding.input, encoding.output, dtype}), &encoding);
}

/// A series' model with each turn of the encoding: a past target that is not clipped, an input that is known
/// ahead, and a target on a logarithmic scale that stops at 0.
inline Model forecaster() {
  const Encoding encoding{
      .kind = DataKind::series,
      .input = {-1, 4, 3},
      .output = {-1, 2},
      .inputs = {{.name = "sales", .mean = 5, .scale = 2, .clipped = false},
                 {.name = "missing"},
                 {.name = "missing", .lead = 2}},
      .targets = {{.name = "sales", .mean = 0.5, .scale = 0.1, .knee = 3, .non_negative = true}},
      .horizon = 2};
  return shaken(encoding,
                "ensemble(2, relative(level=True, rescale=True, linear_path(number_embedding(5); linear(6); "
                "linear())))");
}
/// Windows for it with gaps, and the same with the gaps filled in.
inline Tensor sales_windows(bool with_gaps) {
  const auto gap = [&](double value) { return with_gaps ? NAN : value; };
  const Tensor sales(
      {gap(40), 40.0, gap(40), 7.0, 3.0, -90.0, gap(-90), gap(-90), gap(5), gap(5), gap(5), gap(5)},
      {3, 4, 1});
  return concat({sales, reshape(sin(arange(24, DType::float64)), {3, 4, 2})}, 2);
}

using Function = std::function<Tensor(const Tensor&)>;

struct Lambda : Module {
  explicit Lambda(Function function) : function(std::move(function)) {}
  Tensor forward(const Tensor& x) const override { return function(x); }
  Function function;
};

/// A user's layer with a state of its own, which starts from its first input.
struct Smoothed : Module {
  Tensor forward(const Tensor& x) const override {
    Tensor* const past = cache_slot("smoothed", true);
    const Tensor joined = concat({past && past->defined() ? *past : slice(x, 1, 0, 1), x}, 1);
    if (past) *past = slice(x, 1, -1, INT64_MAX);
    return 0.75 * x + 0.25 * slice(joined, 1, 0, -1);
  }
};

struct SampleNetwork {
  std::string name, description;
  Shape input;
  bool steps = false;
  DType dtype = DType::float32;

  Model model() const {
    manual_seed(1);
    return shaken(Network(description, {.input = input, .dtype = dtype}));
  }
  Tensor example(const Shape& shape) const {
    return input.size() == 2 ? randint(0, 11, shape) : randn(shape);
  }
};

/// Every built-in layer. The widths are seldom a whole number of SIMD vectors.
inline std::vector<SampleNetwork> sample_networks() {
  static const bool registered =
      (register_layer("smoothed()", [](LayerCall& call) { return call.streams = true, Smoothed(); }), true);
  static_cast<void>(registered);
  const std::string recurrent =
      "gru(5, layers=2, bidirectional=True); lstm(9, bidirectional=True, bias=False);";
  return {
      {"language",
       "embedding(11, 12); pos_embed(20); encoder_layer(3, 17, causal=True, activation='gelu'); "
       "llama_layer(2, 9, kv_heads=1); linear(11)",
       {-1, 6},
       true},
      {"causal",
       "conv1d(10, 3, dilation=4, causal=True); smoothed(); gru(7); lstm(18, layers=2); batch_norm(); "
       "grouped_attention(3, rotary_base=100.0, causal=True); linear(1)",
       {-1, 7, 3},
       true},
      {"sequences",
       "conv1d(6, 4); attention(2); group_norm(3); conv1d(4, 3, stride=2, groups=2);" + recurrent +
           "pool_tokens('last')",
       {-1, 9, 3}},
      {"wide",
       "conv1d(6, 3); feed_forward(5); encoder_layer(2, 4);" + recurrent + "pool_tokens()",
       {-1, 5, 2},
       false,
       DType::float64},
      {"images",
       "conv2d(10, 3, padding=1); batch_norm(); relu(); max_pool2d(3, stride=2, padding=1); "
       "conv_transpose2d(6, 3, stride=2, padding=1, output_padding=1, groups=2); group_norm(2); conv2d(6, 2, "
       "groups=6); avg_pool2d(2); upsample(2); conv2d(3, 2, stride=2, dilation=2); global_pool()",
       {-1, 9, 8, 3}},
      {"flat",
       "conv2d(4, 3); flatten(channels_first=True); linear(70); quick_gelu(); linear(3)",
       {-1, 6, 5}}};
}

/// Functions of [B, T, 4], which keep the batch first. Many use the batch size or the length as a number.
inline std::map<std::string, Function> sample_functions() {
  using T = const Tensor&;
  const auto join = [](std::vector<Tensor> parts) {
    for (Tensor& part : parts) part = reshape(part.to(DType::float32), {part.shape()[0], -1});
    return concat(parts, 1);
  };
  const auto ids = [](T x) { return (abs(x) * 7).to(DType::int64); };
  return {
      {"functions",
       [=](T x) {
         const Tensor positive = abs(x) + 0.1, small = tanh(x) * 0.9;
         return join({exp(x),
                      log(positive),
                      log1p(positive),
                      sqrt(positive),
                      sin(x),
                      cos(x),
                      erf(x),
                      softplus(x),
                      leaky_relu(x),
                      elu(x),
                      mish(x),
                      log_sigmoid(x),
                      rsqrt(positive),
                      tan(small),
                      asin(small),
                      acos(small),
                      atan(x),
                      sinh(x),
                      cosh(x),
                      floor(x),
                      ceil(x),
                      round(x),
                      trunc(x),
                      sign(x),
                      pow(positive, x),
                      atan2(x, flip(x, -1)),
                      cos(x.to(DType::float64) * 1e6),
                      log(softplus(x - 20)),
                      expm1(x * 1e-7) * 1e7,
                      expm1(x / 100) * 100,
                      log1p(x / 100) * 100,
                      expm1(x)});
       }},
      {"comparisons",
       [=](T x) {
         const Tensor y = flip(x, {1, 2}), odd = log(x) / relu(y);
         return join({(x < y) + 2 * (x >= 0.5), where(x, 1, y), minimum(x, y), maximum(x, 0.2),
                      clamp(x, -0.5, 0.7), clamp(x, y, 1), isnan(odd), isinf(odd), isfinite(odd),
                      masked_fill(x, y > 0, 3), any(x > 1, -1), all(x > -1, 1), remainder(x, 0.7),
                      floor_divide(x, -0.3), remainder(ids(x) - 5, 3), floor_divide(ids(x) - 5, 3)});
       }},
      {"reductions",
       [=](T x) {
         return join({sum(x, 1), mean(x, {1, 2}), amax(x, 1), amin(x, -1), prod(x, 2), logsumexp(x, 1),
                      var(x, {1, 2}), stddev(x, -1), norm(x, 3, 1), normalize(x), softmax(x, 1),
                      log_softmax(x), layer_norm(x), cumsum(x, 1), cumprod(x, -1), argmax(x, 1),
                      argmin(x, {1, 2}), Categorical({.logits = x}).entropy(),
                      Normal(x, exp(x)).log_prob(x * x)});
       }},
      {"order",
       [=](T x) {
         const Tensor edges = linspace(-1, 1, 5), picks = remainder(ids(x), 4);
         return join({sort(x, 1).values, topk(x, 2).indices, searchsorted(edges, x), quantile(x, 0.3, -1),
                      gather(x, 2, picks), scatter_add(x, 2, picks, x * x),
                      index_add(x, 2, Tensor({3, 0, 3, 1}, {4}), x), one_hot(picks, 4), edges[picks - 2]});
       }},
      {"arranging",
       [=](T x) {
         return join({roll(x, 2, 1), tile(x, {1, 2, 3}), repeat_interleave(x, 2, 1),
                      pad(x, {1, -2, 2, 0}, 0.5), pad(x, {0, 0, 2, 1}, PadMode::reflect), tril(x), triu(x, 1),
                      diag_embed(x, -1), diagonal(diag_embed(x), 0, -2, -1), select(x, 1, -1),
                      slice(x, 1, -3, INT64_MAX), stack(unbind(x, 2), 1), transpose(x, 0, 1)[0]});
       }},
      {"sizes",
       [=](T x) {
         const int64_t batch = x.shape()[0], length = x.shape()[1];
         const Tensor scores = einsum("btd,bsd->bts", {x, x}) / std::sqrt(length);
         return join({scores + eye(length),
                      x * unsqueeze(linspace(0, 1, length + 1), -1)[arange(length, DType::int64)],
                      full({batch, length + 2}, 3 * length), zeros_like(x) + batch * length, x - mean(x, 0),
                      einsum("btd,bse,bts->bde", {x, x, scores})});
       }},
      {"lengths", [=](T x) {
         const Tensor lengths = sum(select(x, 2, 0) > 0, 1).to(DType::int64),
                      weight = reshape(sin(arange(32)), {8, 4});
         const RecurrentResult result =
             recurrence(RecurrentCell::lstm, x, {weight, slice(weight, 1, 0, 2)},
                        {.first = {slice(select(x, 1, 0), 1, 0, 2)}, .lengths = lengths, .reversed = true});
         const NoGrad frozen;
         return join({result.output, result.last.hidden, result.last.cell,
                      self_attention(tile(x, {3}), 2, {.lengths = lengths}),
                      elementwise(x, [](T v) { return v / (1 + abs(v)); })});
       }}};
}

}  // namespace xtape::testing
