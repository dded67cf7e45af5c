// Module: named parameters, buffers and children.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xtape/context.hpp>
#include <xtape/members.hpp>
#include <xtape/parameters.hpp>

namespace xtape {

struct LayerCall;

/// Tensors by dotted name, as in a safetensors file or PyTorch's state_dict.
using State = std::map<std::string, Tensor>;

/// Pairs of {their name, our name}. Each matches whole dotted segments anywhere in a name.
using Renames = std::vector<std::pair<std::string, std::string>>;

struct StateOptions {
  Renames rename = {};  // undone, so that the list given to load_state gives their names back
};

struct LoadOptions {
  Renames rename = {};
  bool strict = true;  // if false, load what fits and return the rest
};

/// What load_state left out.
struct LoadReport {
  std::vector<std::string> missing;     // in the module, but not given
  std::vector<std::string> unexpected;  // given, but not in the module
  std::vector<std::string> misshapen;   // in both, but they do not fit

  bool empty() const { return missing.empty() && unexpected.empty() && misshapen.empty(); }
};

/// A module overrides `members` to list what it holds, and all else follows from that. A layer, from one
/// tensor to one, also overrides `forward`. Any other model gives itself whatever calls it needs.
class Module {
 public:
  virtual ~Module() = default;

  virtual void members(Members& /*m*/) {}
  /// E_STATE unless it is overridden.
  virtual Tensor forward(const Tensor& x) const;

  /// Runs `forward` in the context of the enclosing call, if there is one.
  Tensor operator()(const Tensor& x) const;
  /// Runs `forward` in a context that every module called from it can read.
  Tensor operator()(const Tensor& x, const Context& context) const;
  /// While the result lives, an error names the child of this module that it came from. For calls of your
  /// own.
  [[nodiscard]] Scope scope() const;

  /// In the order of `members`. A tensor that is held twice is listed once.
  std::vector<Tensor> parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  int64_t parameter_count() const;

  /// A parameter or buffer by its dotted name. Assigning to it ties.
  Tensor& tensor(std::string_view name);
  /// A module by its dotted name.
  template <class Layer = Module>
  Layer& child(std::string_view name) {
    auto* found = dynamic_cast<Layer*>(&find_child(name));
    if (!found) throw Error(ErrorCode::constraint, "child: " + std::string(name) + " is of another type");
    return *found;
  }

  /// Swaps a child for another module, in the child's mode. Make the optimizer afterwards.
  template <std::derived_from<Module> Layer>
  Layer& replace(std::string_view name, Layer layer) {
    return static_cast<Layer&>(replace(name, std::make_unique<Layer>(std::move(layer))));
  }
  Module& replace(std::string_view name, std::unique_ptr<Module> layer);
  /// Whether a module of another type has taken this member's place. Calls go on to that one.
  bool replaced() const { return replacement_ != nullptr; }

  /// A snapshot of parameters and buffers. A tied tensor appears under each of its names.
  State state(const StateOptions& options = {}) const;
  /// Copies values in place, so ties and optimizers stay attached.
  LoadReport load_state(const State& given, const LoadOptions& options = {});

  void train(bool on = true);
  void eval() { train(false); }
  bool training() const { return training_; }
  /// Train mode, except in the children whose own `eval()` was called, such as a frozen BatchNorm.
  void resume_training();

  /// Converts floating-point parameters and buffers in place.
  void to(DType dtype);
  /// Stops, or with false restarts, gradients to the parameters.
  void freeze(bool frozen = true);

 protected:
  // Not public, since through a Module they would move a layer's mode and leave its weights behind.
  Module() = default;
  Module(Module&& other) noexcept;
  Module& operator=(Module&& other);  // NOLINT(performance-noexcept-move-constructor): it refuses to slice

 private:
  friend class Members;
  friend class EvalMode;

  Module& find_child(std::string_view name);
  void require_whole() const;

  bool training_ = true;
  bool held_in_eval_ = false;  // by its own eval(), and not by a parent's
  bool moved_from_ = false;
  std::unique_ptr<Module> replacement_;
};

/// Eval mode for a scope, after which each module has its own mode back.
class EvalMode {
 public:
  explicit EvalMode(const Module& root);
  ~EvalMode();
  EvalMode(const EvalMode&) = delete;
  EvalMode& operator=(const EvalMode&) = delete;

 private:
  std::vector<Module*> paused_;
};

/// A subclass of Base, and not Base itself.
template <class Layer, class Base>
concept Extends = std::derived_from<Layer, Base> && !std::same_as<Layer, Base>;

}  // namespace xtape
