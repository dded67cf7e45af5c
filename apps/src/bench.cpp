#include <fmt/format.h>

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include <xtape/detail/timing.hpp>
#include <xtape/random.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "precision.hpp"
#include "workloads.hpp"

namespace xtape::cli {
namespace {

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
  manual_seed(0);
  TrainingStep step(workload);
  const double seconds = median_seconds(std::ref(step), options.seconds);
  const double microseconds = seconds * 1e6, gflops = step_flops(step.plan()) / seconds / 1e9;
  print(options.json ? json_line({{"name", workload.name}, {"step_us", microseconds}, {"gflops", gflops}})
                     : fmt::format("{:<20} {:>12.1f} us a step {:>8.1f} GFLOP/s\n", workload.name,
                                   microseconds, gflops));
}

}  // namespace

void bench(const BenchOptions& options) {
  const UsePrecision precision(options.precision);
  note_slow_precision(options.precision);
  for (const Workload& workload : read_workloads(options.workloads, options.only))
    time_workload(workload, options);
}

}  // namespace xtape::cli
