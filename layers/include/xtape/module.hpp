// Module: a function with named parameters, buffers and children.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xtape/context.hpp>
#include <xtape/parameters.hpp>

namespace xtape {

class Module;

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

/// Collects everything below a module, depth first, under dotted names.
class Members {
 public:
  struct TensorEntry {
    std::string name;
    Tensor* tensor;
    bool is_parameter;
  };

  /// Lists a child.
  void operator()(std::string_view name, Module& child);
  /// Lists a parameter. An undefined one, such as an absent bias, is skipped.
  void operator()(std::string_view name, Tensor& parameter) { add(name, parameter, true); }
  /// Lists children or parameters as name.0, name.1, ...
  template <class Member>
  void operator()(std::string_view name, std::vector<Member>& list) {
    for (size_t i = 0; i < list.size(); ++i) (*this)(std::string(name) + '.' + std::to_string(i), list[i]);
  }
  /// Lists state that is saved but not trained.
  void buffer(std::string_view name, Tensor& tensor) { add(name, tensor, false); }

  static Members of(const Module& root);

  std::vector<TensorEntry> tensors;
  std::vector<std::pair<std::string, Module*>> modules;

 private:
  void add(std::string_view name, Tensor& tensor, bool is_parameter);

  std::string prefix_;
};

/// A layer overrides `forward` and, if it holds anything, `members`. All else follows from those.
class Module {
 public:
  Module() = default;
  Module(Module&&) = default;
  Module& operator=(Module&&) = default;
  virtual ~Module() = default;

  virtual Tensor forward(const Tensor& x) const = 0;
  virtual void members(Members& /*m*/) {}

  /// Runs `forward` in the context of the enclosing call, if there is one.
  Tensor operator()(const Tensor& x) const;
  /// Runs `forward` in a context that every module called from it can read.
  Tensor operator()(const Tensor& x, const Context& context) const;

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

  /// A snapshot of parameters and buffers. A tied tensor appears under each of its names.
  State state(const StateOptions& options = {}) const;
  /// Copies values in place, so ties and optimizers stay attached.
  LoadReport load_state(const State& given, const LoadOptions& options = {});

  void train(bool on = true);
  void eval() { train(false); }
  bool training() const { return training_; }

  /// Converts floating-point parameters and buffers in place.
  void to(DType dtype);
  /// Stops, or with false restarts, gradients to the parameters.
  void freeze(bool frozen = true);

 private:
  Module& find_child(std::string_view name);

  bool training_ = true;
};

}  // namespace xtape
