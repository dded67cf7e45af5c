// xtape's side of operations.py: reads a case from each line of input, and prints its time in microseconds.
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include <xtape/core.hpp>
#include <xtape/detail/timing.hpp>
#include <xtape/layers.hpp>
#include <xtape/optim.hpp>

#include "linalg_operations.hpp"

namespace {

using namespace xtape;
using Inputs = const std::vector<Tensor>&;
using Operation = std::function<Tensor(Inputs)>;

/// A loss with a second derivative in it, as a physics-informed network has.
Tensor curvature_loss(Inputs x) {
  const Tensor u = linear(tanh(linear(tanh(linear(x[0], x[1], x[2])), x[3], x[4])), x[5]);
  Tape& tape = *Tape::current();
  return mse_loss(tape.gradient(tape.gradient(u, {x[0]})[0], {x[0]})[0], detach(x[0]));
}

Tensor scalar_chain(Inputs x) {
  Tensor y = x[0];
  for (int i = 0; i < 500; ++i) y = y * x[1] + x[0];
  return y;
}

const std::map<std::string, Operation>& operations() {
#define OPERATION(name, expression)           \
  {                                           \
    name, [](Inputs x) { return expression; } \
  }
#define UNARY(function) OPERATION(#function, function(x[0]))
#define BINARY(function) OPERATION(#function, function(x[0], x[1]))
#define ALONG(function) \
  OPERATION(#function " first", function(x[0], 0)), OPERATION(#function " last", function(x[0], -1))
#define REDUCTION(function) \
  UNARY(function), ALONG(function), OPERATION(#function " middle", function(x[0], 1))
  // clang-format off
  static const std::map<std::string, Operation> table = {
      UNARY(exp), UNARY(log), UNARY(log1p), UNARY(sqrt), UNARY(abs), UNARY(sin), UNARY(cos), UNARY(tanh), UNARY(erf),
      UNARY(relu), UNARY(leaky_relu), UNARY(sigmoid), UNARY(softplus), UNARY(silu), UNARY(gelu), UNARY(gelu_tanh),
      UNARY(quick_gelu), UNARY(softmax), UNARY(log_softmax), UNARY(transpose),
      BINARY(pow), BINARY(minimum), BINARY(maximum), BINARY(less), BINARY(matmul), BINARY(embedding), BINARY(rms_norm),
      BINARY(mse_loss), BINARY(l1_loss), BINARY(huber_loss), BINARY(cross_entropy),
      BINARY(binary_cross_entropy_with_logits),
      REDUCTION(sum), REDUCTION(mean), REDUCTION(amax), REDUCTION(logsumexp), REDUCTION(var), REDUCTION(argmax),
      OPERATION("add", x[0] + x[1]),
      OPERATION("subtract", x[0] - x[1]),
      OPERATION("multiply", x[0] * x[1]),
      OPERATION("divide", x[0] / x[1]),
      OPERATION("square", pow(x[0], 2)),
      OPERATION("clamp", clamp(x[0], 0.7, 1.2)),
      OPERATION("where", where(less(x[0], 1), x[0], x[1])),
      OPERATION("softmax first", softmax(x[0], 0)),
      OPERATION("permute", permute(x[0], {1, 0, 2})),
      OPERATION("concat", concat({x[0], x[1]}, -1)),
      OPERATION("stack", stack({x[0], x[1]})),
      OPERATION("slice", slice(x[0], -1, 1, -1)),
      OPERATION("broadcast_to", broadcast_to(x[0], x[1].shape())),
      OPERATION("index_select", index_select(x[0], -1, x[1])),
      OPERATION("gather", gather(x[0], -1, x[1])),
      OPERATION("dropout", dropout(x[0], 0.1)),
      OPERATION("linear", linear(x[0], x[1], x[2])),
      OPERATION("layer_norm", layer_norm(x[0], x[1], x[2])),
      OPERATION("attention", attention(x[0], x[1], x[2], {.causal = true})),
      OPERATION("feedforward", feedforward(x[0], x[1], x[2])),
      OPERATION("elementwise", elementwise(x[0], [](auto& v) { return v / (1 + abs(v)); })),

      // The cases of array_cases.py.
      UNARY(floor), UNARY(ceil), UNARY(round), UNARY(sign), UNARY(rsqrt), UNARY(expm1), UNARY(tan), UNARY(atan),
      UNARY(sinh), UNARY(cosh), UNARY(lgamma), UNARY(digamma), UNARY(isnan), UNARY(isfinite), UNARY(log_sigmoid),
      UNARY(mish), UNARY(zeros_like), UNARY(rand_like), UNARY(randn_like), UNARY(diag), UNARY(tril), UNARY(triu),
      UNARY(argsort), UNARY(norm), UNARY(normalize),
      BINARY(less_equal), BINARY(atan2), BINARY(remainder), BINARY(floor_divide), BINARY(nll_loss),
      ALONG(flip), ALONG(argmin), ALONG(cumsum), ALONG(cumprod), ALONG(prod), ALONG(stddev), ALONG(any), ALONG(all),
      OPERATION("asin", asin(x[0] - 1)),
      OPERATION("acos", acos(x[0] - 1)),
      OPERATION("elu", elu(x[0] - 1)),
      OPERATION("eye", eye(x[0].shape().back(), x[0].dtype())),
      OPERATION("one_hot", one_hot(x[0], x[1].size())),
      OPERATION("bernoulli", bernoulli(x[0] - 0.5)),
      OPERATION("meshgrid", meshgrid(x)[1]),
      OPERATION("row", x[0][1]),
      OPERATION("select", select(x[0], 1, 1)),
      OPERATION("split", split(x[0], 7, 1)[0]),
      OPERATION("roll", roll(x[0], 3, -1)),
      OPERATION("tile", tile(x[0], {2, 1})),
      OPERATION("repeat_interleave middle", repeat_interleave(x[0], 2, 1)),
      OPERATION("repeat_interleave last", repeat_interleave(x[0], 2, -1)),
      OPERATION("pad", pad(x[0], {1, 2, 2, 1})),
      OPERATION("pad reflect", pad(x[0], {1, 2}, PadMode::reflect)),
      OPERATION("diagonal", diagonal(x[0], 0, -2, -1)),
      OPERATION("index_add", index_add(x[0], 0, x[1], x[2])),
      OPERATION("scatter_add", scatter_add(x[0], -1, x[1], x[2])),
      OPERATION("masked_fill", masked_fill(x[0], x[1] < 1, 0)),
      OPERATION("masked_select", masked_select(x[0], x[1] < 1)),
      OPERATION("nonzero", nonzero(x[0] < 1)),
      OPERATION("sort", sort(x[0]).values),
      OPERATION("sort first", sort(x[0], 0).values),
      OPERATION("sort flat", sort(flatten(x[0])).values),
      OPERATION("topk", topk(x[0], 5).values),
      OPERATION("searchsorted", searchsorted(sort(x[0]).values, x[1])),
      OPERATION("quantile", quantile(x[0], 0.3, -1)),
      OPERATION("norm last", norm(x[0], 2, -1)),
      OPERATION("mse_loss none", mse_loss(x[0], x[1], {.reduction = Reduction::none})),
      OPERATION("kl_div", kl_div(x[0], x[1], {.reduction = Reduction::sum})),
      OPERATION("gaussian_nll_loss", gaussian_nll_loss(x[0], x[1], x[2])),
      OPERATION("quantile_loss", quantile_loss(x[0], x[1], 0.9)),
      OPERATION("Normal rsample", Normal(x[0], x[1]).rsample()),
      OPERATION("Normal log_prob", Normal(x[0], x[1]).log_prob(x[2])),
      OPERATION("sample Categorical", Categorical({.logits = x[0]}).sample()),
      OPERATION("Categorical log_prob", Categorical({.logits = x[0]}).log_prob(x[1])),
      OPERATION("Categorical entropy", Categorical({.logits = x[0]}).entropy()),

      {"curvature", curvature_loss},
      {"scalar chain", scalar_chain}};
  // clang-format on
  return table;
}

/// A case names an operation or else describes a network, and gives a shape for each input; a shape that
/// ends in a negative number is of indices below its magnitude.
double microseconds(const nlohmann::json& spec) {
  const std::string name = spec["name"];
  const DType dtype = spec["dtype"] == "float32" ? DType::float32 : DType::float64;
  std::vector<Tensor> inputs, leaves;
  for (const std::vector<int64_t> shape : spec["shapes"]) {
    if (!shape.empty() && shape.back() < 0) {
      inputs.push_back(randint(0, -shape.back(), Shape(shape.begin(), shape.end() - 1)));
    } else {
      inputs.push_back(leaves.emplace_back((0.5 + rand(shape, dtype)).requires_grad(true)));
    }
  }
  condition(name, inputs[0]);
  Operation operation;
  if (linalg_operations().contains(name)) {
    operation = linalg_operations().at(name);
  } else if (operations().contains(name)) {
    operation = operations().at(name);
  } else {
    const auto network =
        std::make_shared<Network>(name, NetworkOptions{.input = inputs[0].shape(), .dtype = dtype});
    network->train(spec["backward"]);
    for (const Tensor& parameter : network->parameters()) leaves.push_back(parameter);
    operation = [network](Inputs x) { return (*network)(x[0]); };
  }
  if (!spec["backward"]) return 1e6 * cli::median_seconds([&] { operation(inputs); }, spec["seconds"]);

  Tensor seed;
  const auto both_ways = [&, options = TapeOptions{.higher_order = name == "curvature"}] {
    Tape tape(options);
    const Tensor y = operation(inputs);
    if (!seed.defined()) seed = rand(y.shape(), dtype);
    tape.backward(y, seed);
    for (const Tensor& leaf : leaves) leaf.set_grad({});
  };
  return 1e6 * cli::median_seconds(both_ways, spec["seconds"]);
}

}  // namespace

int main() {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << microseconds(nlohmann::json::parse(line)) << std::endl;
}
