#include "bench.hpp"

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/core.hpp>
#include <xtape/files.hpp>
#include <xtape/network.hpp>
#include <xtape/optim.hpp>

#include "console.hpp"
#include "timing.hpp"

namespace xtape::cli {
namespace {

constexpr std::string_view default_workloads = R"json([
  {"name": "table", "input": [64, 20], "output": [64, 1], "loss": "mse",
   "network": "linear(64); repeat(2, residual(layer_norm(), feed_forward(128))); linear()"},
  {"name": "block", "input": [16, 32, 128], "output": [16, 32, 128], "loss": "mse",
   "network": "feed_forward(512, dropout=0.1)"},
  {"name": "text", "input": [16, 64], "tokens": 100, "output": [16, 64, 100], "loss": "cross_entropy",
   "network": "embedding(100, 96); pos_embed(64); repeat(2, encoder_layer(4, 384, causal=True)); linear()"}
])json";

struct Workload {
  std::string name, network, loss;
  std::vector<int64_t> input, output;
  int64_t tokens;  // the vocabulary, if the input is token ids; else 0
};

std::vector<Workload> read_workloads(const std::string& path) {
  std::vector<Workload> workloads;
  try {
    const auto all = nlohmann::json::parse(path.empty() ? std::string(default_workloads) : read_file(path));
    for (const nlohmann::json& one : all.get<std::vector<nlohmann::json>>()) {
      workloads.push_back({one.at("name"), one.at("network"), one.at("loss"), one.at("input"),
                           one.at("output"), one.value("tokens", int64_t{0})});
    }
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorCode::data, path, "expected a list of objects with name, network, loss, input and output: {}",
         error.what());
  }
  return workloads;
}

/// Multiply-adds in the matrix products of one forward pass.
double multiply_adds(const std::vector<LayerPlan>& layers) {
  double total = 0;
  for (const LayerPlan& layer : layers) {
    total += multiply_adds(layer.children);
    if (layer.operation == "embedding" || layer.operation == "pos_embed") continue;
    // A weight is used once for each position of the output, unless it spreads those of the input.
    const double rows =
        (layer.operation == "conv_transpose2d" ? layer.input : layer.output).with(-1, 1).elements();
    for (const TensorPlan& tensor : layer.tensors) {
      if (tensor.shape.size() > 1) total += rows * tensor.shape.elements();
    }
    if (layer.operation == "attention" || layer.operation == "encoder_layer") {
      total += rows * layer.input[1] * layer.width() * (layer.flag("causal") ? 1 : 2);
    }
  }
  return total;
}

/// The backward pass repeats each product twice, but the network's input needs no gradient.
double step_flops(const NetworkPlan& plan) {
  LayerPlan first = plan.layers().front();
  first.tensors.resize(std::min<size_t>(first.tensors.size(), 1));
  first.children.clear();
  return 2 * (3 * multiply_adds(plan.layers()) - multiply_adds({first}));
}

void time_workload(const Workload& workload, const BenchOptions& options) {
  const bool classes = workload.loss == "cross_entropy";
  if (!classes && workload.loss != "mse") {
    fail(ErrorCode::data, workload.name, "the loss must be mse or cross_entropy, got '{}'", workload.loss);
  }
  manual_seed(0);
  const Shape output = workload.output;
  const Network network(workload.network, {.input = workload.input, .output = output});
  const Tensor x = workload.tokens > 0 ? randint(0, workload.tokens, workload.input) : randn(workload.input);
  const Tensor y =
      classes ? randint(0, output.back(), Shape(output.begin(), output.end() - 1)) : randn(output);
  Adam optimizer(network.parameters(), {.lr = 1e-3});
  const auto step = [&] {
    Tape tape;
    tape.backward(classes ? cross_entropy(network(x), y) : mse_loss(network(x), y));
    optimizer.step();
  };
  const double seconds = median_seconds(step, options.seconds);
  const double microseconds = seconds * 1e6, gflops = step_flops(network.plan()) / seconds / 1e9;
  print(options.json ? json_line({{"name", workload.name}, {"step_us", microseconds}, {"gflops", gflops}})
                     : fmt::format("{:<20} {:>12.1f} us a step {:>8.1f} GFLOP/s\n", workload.name,
                                   microseconds, gflops));
}

}  // namespace

void bench(const BenchOptions& options) {
  const std::vector<Workload> workloads = read_workloads(options.workloads);
  for (const std::string& name : options.only) {
    require(
        std::any_of(workloads.begin(), workloads.end(), [&](const Workload& w) { return w.name == name; }),
        "--only", "there is no workload named '{}'", name);
  }
  for (const Workload& workload : workloads) {
    if (options.only.empty() || std::count(options.only.begin(), options.only.end(), workload.name) > 0) {
      time_workload(workload, options);
    }
  }
}

}  // namespace xtape::cli
