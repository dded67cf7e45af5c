// Resolving a description into layers and shapes.
#include <xtape/plan.hpp>

#include <algorithm>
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

/// Resolves the layers of one container in order, each taking the shape that the one before gives.
class Planner {
 public:
  Planner(const Shape& input, int64_t wanted_width) : shape(input), wanted_width_(wanted_width) {}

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
    kind->make ? at(call, [&] { resolve(layer, kind->make); }) : resolve_residual(layer, call);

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
    return name;
  }

  /// Builds the layer on stand-ins, to learn its tensors and its output.
  void resolve(LayerPlan& layer, const LayerMaker& make) {
    const std::unique_ptr<Module> module = make(layer);
    for (const auto& [name, tensor, is_parameter] : Members::of(*module).tensors) {
      layer.tensors.push_back({name, detail::Planning::intended(tensor->shape()), is_parameter});
    }
    for (const Tensor& tensor : module->parameters())
      count(detail::Planning::intended(tensor.shape()).elements());
  }

  void resolve_residual(LayerPlan& layer, const Call& call) {
    if (call.layers.empty()) fail_at(call.place, "residual needs at least one layer");
    Planner branch(shape, shape.back());
    branch.add_all(call.layers);
    at(call, [&] {
      Residual::check_shapes(shape, branch.shape);
      count(branch.parameter_count);
    });
    layer.children = std::move(branch.layers);
    layer.streams = std::ranges::all_of(layer.children, &LayerPlan::streams);
  }

  void count(int64_t parameters) {
    require(!__builtin_add_overflow(parameter_count, parameters, &parameter_count), "description",
            "its parameters exceed the limit of any memory");
  }

  int64_t wanted_width_;
  const Call* inferring_ = nullptr;  // the linear() so far
  std::set<std::string> names_;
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

  const detail::Planning stand_ins;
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
