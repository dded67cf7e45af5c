// Resolving a description into layers and shapes.
#include <xtape/plan.hpp>

#include <algorithm>
#include <map>
#include <set>

#include <xtape/check.hpp>
#include <xtape/containers.hpp>

#include "layer_table.hpp"
#include "planning.hpp"

namespace xtape {
namespace {

using detail::Call;
using detail::fail_at;

constexpr int64_t max_layers = 100'000;
constexpr size_t max_path_bytes = 512;  // of a layer's dotted name, which each of its tensors repeats

/// Runs `action`, and adds the call's line and column to its errors.
template <class Action>
auto at(const Call& call, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail_at(call.place, error.message(), error.code());
  }
}

int64_t repeat_count(const Call& call) {
  const LayerCall bound = bind_arguments(call, *find_layer_kind(call.name, call.place));
  const int64_t count = at(call, [&] { return bound.integer("count"); });
  if (count < 0) fail_at(call.place, fmt::format("repeat: the count is {}", count), ErrorCode::constraint);
  return count;
}

/// How many layers the calls unroll to, found without unrolling them. Empty repeats count too.
int64_t count_layers(const std::vector<Call>& calls) {
  int64_t total = 0;
  for (const Call& call : calls) {
    if (find_layer_kind(call.name, call.place)->make && !call.layers.empty()) {
      fail_at(call.layers[0].place, call.name + " takes no layers as arguments; residual and repeat do");
    }
    const int64_t inside = count_layers(call.layers);
    total += call.name == "repeat"
                 ? std::max<int64_t>(
                       std::min(repeat_count(call), max_layers + 1) * std::max<int64_t>(inside, 1), 1)
                 : 1 + inside;
    if (total > max_layers) fail_at(call.place, "the description unrolls past the limit of 100,000 layers");
  }
  return total;
}

/// The text of `name=`, if the call has one.
std::optional<std::string> given_name(const Call& call) {
  const auto named = std::ranges::find(call.arguments, "name", &detail::Argument::keyword);
  if (named == call.arguments.end()) return {};
  const auto* name = named->value ? std::get_if<std::string>(&*named->value) : nullptr;
  const auto is_plain = [](unsigned char c) { return c > ' ' && c != '.' && c != 127; };
  if (!name || name->empty() || !std::ranges::all_of(*name, is_plain)) {
    fail_at(named->place, "name must be text in quotes, without dots or spaces");
  }
  return *name;
}

struct Resolved {
  LayerCall call;
  std::vector<TensorPlan> tensors = {};
  int64_t parameter_count = 0;
};

void add_parameters(int64_t& total, int64_t more) {
  require(!__builtin_add_overflow(total, more, &total), "description",
          "its parameters exceed the limit of any memory");
}

/// Builds a layer without its weights, to learn its tensors and its output.
Resolved on_stand_ins(const LayerCall& call, const LayerMaker& make) {
  using detail::Planning;
  const Planning stand_ins;
  Resolved resolved{call};
  const std::unique_ptr<Module> module = make(resolved.call);
  for (const auto& [name, tensor, is_parameter] : Members::of(*module).tensors) {
    resolved.tensors.push_back({name, Planning::intended(tensor->shape()), is_parameter});
  }
  for (const Tensor& tensor : module->parameters()) {
    add_parameters(resolved.parameter_count, Planning::intended(tensor.shape()).elements());
  }
  return resolved;
}

/// Resolves the layers of one container in order, each taking the shape that the one before gives.
class Planner {
 public:
  Planner(const Shape& input, int64_t wanted_width, size_t prefix_bytes = 0)
      : shape(input), wanted_width_(wanted_width), prefix_bytes_(prefix_bytes) {}

  void add_all(const std::vector<Call>& calls) {
    for (const Call& call : calls) call.name == "repeat" ? unroll(call) : add(call);
  }

  std::vector<LayerPlan> layers;
  Shape shape;
  int64_t parameter_count = 0;

 private:
  void unroll(const Call& call) {
    if (given_name(call)) fail_at(call.place, "repeat unrolls in place, so it takes no name");
    for (int64_t left = repeat_count(call); left > 0; --left) add_all(call.layers);
  }

  void add(const Call& call) {
    const auto kind = find_layer_kind(call.name, call.place);
    LayerPlan layer{bind_arguments(call, *kind), unique_name(call), {}, {}};
    layer.input = layer.output = shape;
    layer.wanted_width = wanted_width_;
    layer.streams = kind->built_in;
    const bool infers_width = call.name == "linear" && layer.is_none("out");
    kind->make ? at(call, [&] { resolve(layer, call, kind->make); }) : resolve_residual(layer, call);

    if (layer.sets_width && inferring_) {
      fail_at(inferring_->place,
              fmt::format("only the last layer with a width may be linear(), but {} follows; write linear(N)",
                          call.name),
              ErrorCode::constraint);
    }
    if (infers_width) inferring_ = &call;
    shape = layer.output;
    layers.push_back(std::move(layer));
  }

  std::string unique_name(const Call& call) {
    std::string name = given_name(call).value_or(fmt::format("n{}", layers.size()));
    if (!names_.insert(name).second) fail_at(call.place, fmt::format("two layers are named \"{}\"", name));
    if (prefix_bytes_ + name.size() > max_path_bytes) {
      fail_at(call.place,
              fmt::format("the layer's dotted name is longer than the limit of {} bytes", max_path_bytes));
    }
    return name;
  }

  /// A repeat meets the same call with the same input again and again, and resolves it once.
  void resolve(LayerPlan& layer, const Call& call, const LayerMaker& make) {
    Resolved& known = resolved_[&call];
    if (known.call.input != layer.input) known = on_stand_ins(layer, make);
    static_cast<LayerCall&>(layer) = known.call;
    layer.tensors = known.tensors;
    add_parameters(parameter_count, known.parameter_count);
  }

  void resolve_residual(LayerPlan& layer, const Call& call) {
    if (call.layers.empty()) fail_at(call.place, "residual needs at least one layer");
    Planner branch(shape, shape.back(), prefix_bytes_ + layer.name.size() + 1);
    branch.add_all(call.layers);
    at(call, [&] {
      Residual::check_shapes(shape, branch.shape);
      add_parameters(parameter_count, branch.parameter_count);
    });
    layer.children = std::move(branch.layers);
    layer.streams = std::ranges::all_of(layer.children, &LayerPlan::streams);
  }

  int64_t wanted_width_;
  size_t prefix_bytes_;
  const Call* inferring_ = nullptr;  // the linear() so far
  std::set<std::string> names_;
  std::map<const Call*, Resolved> resolved_;
};

void check_declared(const char* which, const Shape& shape) {
  const auto is_positive = [](int64_t extent) { return extent > 0; };
  require(!shape.empty() && (shape[0] == -1 || shape[0] > 0) &&
              std::all_of(shape.begin() + 1, shape.end(), is_positive),
          "network", "the {} must be the batch (-1 for any) and then positive sizes, got {}", which, shape);
}

}  // namespace

NetworkPlan::NetworkPlan(std::string_view description, const NetworkOptions& options) : options_(options) {
  const std::vector<Call> calls = detail::parse_description(description);
  count_layers(calls);
  const Shape& wanted = options.output;
  check_declared("input", options.input);
  if (!wanted.empty()) check_declared("output", wanted);
  require(options.dtype != DType::int64, "network", "the dtype must be float32 or float64, got {}",
          options.dtype);

  Planner planner(options.input, wanted.size() > 1 ? wanted.back() : 0);
  planner.add_all(calls);
  const Shape& output = planner.shape;
  const bool any_batch = !wanted.empty() && (wanted[0] == -1 || output[0] == -1);
  if (!wanted.empty() && (any_batch ? wanted.with(0, output[0]) : wanted) != output) {
    fail_at(
        calls.back().place,
        fmt::format("the layers give {}, but the output must be {}; linear() sets the width, and flatten() "
                    "or pool_tokens() removes an axis",
                    detail::with_batch(output), detail::with_batch(wanted)),
        ErrorCode::constraint);
  }
  description_ = description;
  options_.output = output;
  layers_ = std::move(planner.layers);
  parameter_count_ = planner.parameter_count;
}

}  // namespace xtape
