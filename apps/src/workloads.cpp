#include "workloads.hpp"

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/core.hpp>
#include <xtape/files.hpp>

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

std::vector<Workload> all_workloads(const std::string& path) {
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

bool has_classes(const Workload& workload) {
  if (workload.loss != "cross_entropy" && workload.loss != "mse")
    fail(ErrorCode::data, workload.name, "the loss must be mse or cross_entropy, got '{}'", workload.loss);
  return workload.loss == "cross_entropy";
}

}  // namespace

std::vector<Workload> read_workloads(const std::string& path, const std::vector<std::string>& only) {
  std::vector<Workload> workloads = all_workloads(path);
  for (const std::string& name : only) {
    require(std::ranges::count(workloads, name, &Workload::name) > 0, "--only",
            "there is no workload named '{}'", name);
  }
  std::erase_if(workloads,
                [&](const Workload& w) { return !only.empty() && std::ranges::count(only, w.name) == 0; });
  return workloads;
}

TrainingStep::TrainingStep(const Workload& workload)
    : classes_(has_classes(workload)),
      network_(workload.network, {.input = workload.input, .output = Shape(workload.output)}) {
  const Shape output = workload.output;
  x_ = workload.tokens > 0 ? randint(0, workload.tokens, workload.input) : randn(workload.input);
  y_ = classes_ ? randint(0, output.back(), Shape(output.begin(), output.end() - 1)) : randn(output);
}

void TrainingStep::operator()() {
  Tape tape;
  tape.backward(classes_ ? cross_entropy(network_(x_), y_) : mse_loss(network_(x_), y_));
  optimizer_.step();
}

}  // namespace xtape::cli
