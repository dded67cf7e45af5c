// Resolving a description into layers and shapes.
#include <xtape/plan.hpp>

#include <algorithm>
#include <map>

#include <xtape/check.hpp>

#include "description.hpp"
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
  } catch (const detail::PlacedError&) {
    throw;  // from a layer inside a container
  } catch (const Error& error) {
    fail_at(call.place, error.message(), error.code());
  }
}

/// By its kind and not by its name, which a user's layer may have taken.
bool is_repeat(const Call& call) { return !find_layer_kind(call.name, call.place)->make; }

/// How many copies of its layers a call stands for.
int64_t copies_in(const Call& call) {
  const auto kind = find_layer_kind(call.name, call.place);
  if (!kind->built_in || (call.name != "repeat" && call.name != "ensemble")) return 1;
  const LayerCall bound = bind_arguments(call, *kind);
  const int64_t count = at(call, [&] { return bound.integer("count"); });
  if (count < 0)
    fail_at(call.place, fmt::format("{}: the count is {}", call.name, count), ErrorCode::constraint);
  return count;
}

/// How many layers the calls unroll to, found without unrolling them. Empty repeats count too.
int64_t count_layers(const std::vector<Call>& calls) {
  int64_t total = 0;
  for (const Call& call : calls) {
    if (!find_layer_kind(call.name, call.place)->signature.takes_layers && !call.layers.empty()) {
      fail_at(call.layers[0].place,
              call.name + " takes no layers as arguments; containers such as residual do");
    }
    const int64_t inside = count_layers(call.layers);
    const int64_t copies = std::min(copies_in(call), max_layers + 1);
    total +=
        is_repeat(call) ? std::max<int64_t>(copies * std::max<int64_t>(inside, 1), 1) : 1 + copies * inside;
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

/// The calls with each repeat replaced by its copies.
void unroll(const std::vector<Call>& calls, std::vector<const Call*>& unrolled) {
  for (const Call& call : calls) {
    if (!is_repeat(call)) {
      unrolled.push_back(&call);
      continue;
    }
    if (given_name(call)) fail_at(call.place, "repeat unrolls in place, so it takes no name");
    for (int64_t left = copies_in(call); left > 0; --left) unroll(call.layers, unrolled);
  }
}

void add_parameters(int64_t& total, int64_t more) {
  require(!__builtin_add_overflow(total, more, &total), "description",
          "its parameters exceed the limit of any memory");
}

/// What a container holds, while planning, in place of a layer. It shows under which name that is listed.
struct Placeholder : Module {
  explicit Placeholder(size_t place) : place(place) {}
  size_t place;  // among the container's children
};

/// Resolves the layers of one container, or of the whole description.
class Planner {
 public:
  Planner(const std::vector<Call>& written, size_t prefix_bytes) : prefix_bytes_(prefix_bytes) {
    unroll(written, calls);
  }

  const LayerPlan& add(size_t index, const Shape& input, int64_t wanted_width, bool chained) {
    const Call& call = *calls[index];
    std::string name = unique_name(call, index);
    // A repeat meets the same layer with the same input again and again, and resolves it once.
    Resolved& known = resolved_[&call];
    if (!call.layers.empty() || known.layer.input != input || known.layer.wanted_width != wanted_width)
      known = at(call, [&] { return resolve(call, input, wanted_width, prefix_bytes_ + name.size() + 1); });
    at(call, [&] { add_parameters(parameter_count, known.parameter_count); });

    if (!chained) inferring_ = nullptr;
    if (known.layer.sets_width && inferring_) {
      fail_at(inferring_->place,
              fmt::format("only the last layer with a width may be {0}(), but {1} follows; write {0}(N)",
                          inferring_->name, call.name),
              ErrorCode::constraint);
    }
    if (known.layer.infers_width) inferring_ = &call;
    call.layers.empty() ? layers.push_back(known.layer) : layers.push_back(std::move(known.layer));
    layers.back().name = std::move(name);
    return layers.back();
  }

  std::vector<const Call*> calls;
  std::vector<LayerPlan> layers;
  int64_t parameter_count = 0;

 private:
  struct Resolved {
    LayerPlan layer;
    int64_t parameter_count = 0;
  };

  /// Runs the layer's maker without allocating weights, to learn its tensors, its children and its output.
  static Resolved resolve(const Call& call, const Shape& input, int64_t wanted_width, size_t prefix_bytes) {
    const auto kind = find_layer_kind(call.name, call.place);
    Planner inner(call.layers, prefix_bytes);
    if (kind->signature.takes_layers && call.layers.empty())
      fail_at(call.place, call.name + " needs at least one layer");
    LayerPlan layer{bind_arguments(call, *kind), {}, {}, {}};
    layer.input = layer.output = input;
    layer.wanted_width = wanted_width;
    layer.streams = kind->built_in;
    layer.layer_count = inner.calls.size();
    layer.make_inner = [&](size_t index, const Shape& shape, bool chained) {
      const LayerPlan& child = inner.add(index, shape, layer.wanted_width, chained);
      return InnerLayer{child.name, std::make_unique<Placeholder>(inner.layers.size() - 1), child.output};
    };
    const detail::Planning stand_ins;
    const std::unique_ptr<Module> module = kind->make(layer);
    layer.make_inner = nullptr;
    layer.wanted_width = wanted_width;  // a container may have changed it for its layers
    layer.children = std::move(inner.layers);
    learn_from(*module, layer);
    for (const Tensor& tensor : module->parameters())
      add_parameters(inner.parameter_count, detail::Planning::intended(tensor.shape()).elements());
    return {std::move(layer), inner.parameter_count};
  }

  static void learn_from(const Module& module, LayerPlan& layer) {
    const Members members = Members::of(module);
    for (const auto& [name, tensor, is_parameter] : members.tensors)
      layer.tensors.push_back({name, detail::Planning::intended(tensor->shape()), is_parameter});
    size_t listed = 0;
    for (const auto& [name, child] : members.modules) {
      const auto* placeholder = dynamic_cast<const Placeholder*>(child);
      if (!placeholder) continue;
      layer.children[placeholder->place].name = name;
      ++listed;
    }
    require(listed == layer.children.size(), layer.operation,
            "it builds {} layers, but its members() lists {}", layer.children.size(), listed);
    layer.streams = layer.streams && std::ranges::all_of(layer.children, &LayerPlan::streams);
    if (listed > 0 && layer.vocabulary == 0) layer.vocabulary = layer.children.front().vocabulary;
  }

  std::string unique_name(const Call& call, size_t index) {
    std::string name = given_name(call).value_or(fmt::format("n{}", layers.size()));
    // An ensemble builds each of its layers again for each member.
    if (names_.try_emplace(name, index).first->second != index)
      fail_at(call.place, fmt::format("two layers are named \"{}\"", name));
    if (prefix_bytes_ + name.size() > max_path_bytes) {
      fail_at(call.place,
              fmt::format("the layer's dotted name is longer than the limit of {} bytes", max_path_bytes));
    }
    return name;
  }

  size_t prefix_bytes_;
  const Call* inferring_ = nullptr;      // the linear() so far
  std::map<std::string, size_t> names_;  // each with its place in `calls`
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

  Planner planner(calls, 0);
  Shape output = options.input;
  for (size_t index = 0; index < planner.calls.size(); ++index)
    output = planner.add(index, output, wanted.size() > 1 ? wanted.back() : 0, true).output;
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
