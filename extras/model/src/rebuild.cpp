// Whether a network is still what its description says.
#include <algorithm>
#include <optional>

#include <xtape/check.hpp>
#include <xtape/detail/trace.hpp>
#include <xtape/random.hpp>
#include <xtape/tape.hpp>

#include "model_parts.hpp"

namespace xtape::data {
namespace {

/// On the same made-up example each time, and with the same noise. Nothing if the network refuses that.
std::optional<Tensor> sample_output(const Network& network) {
  const NoGrad unrecorded;
  const EvalMode eval(network);
  const KeepGenerator callers;
  manual_seed(0);
  const NetworkPlan& plan = network.plan();
  const Shape shape = plan.input().with(0, 1);
  try {
    return network(plan.takes_ids() ? randint(0, plan.vocabulary(), shape) : randn(shape, network.dtype()));
  } catch (const Error&) {
    return {};
  }
}

/// The first difference, or "".
std::string compare(const Network& network, Network rebuilt) {
  const Members ours = Members::of(network), described = Members::of(rebuilt);
  const auto alike = [](const auto& a, const auto& b) {
    const Module &first = *a.second, &second = *b.second;
    return a.first == b.first && typeid(first) == typeid(second);
  };
  const auto [own, planned] = std::mismatch(ours.modules.begin(), ours.modules.end(),
                                            described.modules.begin(), described.modules.end(), alike);
  if (own != ours.modules.end()) return "its layer " + own->first + " was added or replaced";
  if (planned != described.modules.end()) return "its layer " + planned->first + " is gone";

  const auto fits = [](const auto& a, const auto& b) {
    return a.name == b.name && a.tensor->shape() == b.tensor->shape();
  };
  if (!std::ranges::equal(ours.tensors, described.tensors, fits)) return "it has other tensors";
  for (size_t i = 0; i < ours.tensors.size(); ++i) *described.tensors[i].tensor = *ours.tensors[i].tensor;

  // A changed setting, such as an activation, shows only in the outputs.
  const auto output = sample_output(network), expected = sample_output(rebuilt);
  const bool same = output && expected ? trace::same_bits(*output, *expected) : !output && !expected;
  return same ? "" : "it gives other outputs";
}

}  // namespace

Network blank_network(NetworkPlan plan) {
  const KeepGenerator callers;
  return Network(std::move(plan));
}

void require_as_described(const Network& network, std::string_view operation) {
  const std::string difference = compare(network, blank_network(network.plan()));
  require(difference.empty(), operation,
          "the network no longer follows its description: {}. Describe it as it is now, or save its state() "
          "alone",
          difference);
}

}  // namespace xtape::data
