// How a module lists what it holds.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include <xtape/tensor.hpp>

namespace xtape {

class Module;

template <class Pointer>
concept PointsToModule =
    std::derived_from<std::remove_reference_t<decltype(*std::declval<Pointer&>())>, Module>;

/// Collects everything below a module, depth first, under dotted names.
class Members {
 public:
  struct TensorEntry {
    std::string name;
    Tensor* tensor;
    bool is_parameter;
  };

  /// Lists a child. Held by value, it can be replaced by another of its own type.
  template <std::derived_from<Module> Child>
  void operator()(std::string_view name, Child& child) {
    add(name, child, [&child](Owned& other) { return move_into(child, *other); });
  }
  /// Lists a child, unless the pointer is null. A smart pointer takes any replacement that it can point to.
  template <PointsToModule Pointer>
  void operator()(std::string_view name, Pointer& pointer) {
    if (pointer) add(name, *pointer, [&pointer](Owned& other) { return point_at(pointer, other); });
  }
  /// Lists a child that any module may replace, since its parent only calls it, or first asks `replaced()`.
  template <std::derived_from<Module> Child>
  void replaceable(std::string_view name, Child& child) {
    add(name, in_use(child), [&child](Owned& other) {
      return move_into(child, *other) ? &child : set_aside(child, std::move(other));
    });
  }
  /// Lists a parameter. An undefined one, such as an absent bias, is skipped.
  void operator()(std::string_view name, Tensor& parameter) { add(name, parameter, true); }
  /// Lists children, pointers to children or parameters as name.0, name.1, ...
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
  friend class Module;
  using Owned = std::unique_ptr<Module>;
  /// Puts another module in a child's place and returns it there, or returns null if it cannot go there.
  using Replacer = std::function<Module*(Owned&)>;

  template <class Child, class Other>
  static Module* move_into(Child& child, Other& other) {
    if constexpr (std::is_move_assignable_v<Child>) {
      if (typeid(child) == typeid(Child) && typeid(other) == typeid(Child))
        return &(child = std::move(static_cast<Child&>(other)));
    }
    return nullptr;
  }

  template <class Pointer, class Other>
  static Module* point_at(Pointer& pointer, Other& other) {
    if constexpr (requires { pointer.reset(&*pointer); }) {
      using Child = typename Pointer::element_type;
      if (!dynamic_cast<Child*>(other.get())) return nullptr;
      pointer.reset(dynamic_cast<Child*>(other.release()));
      return pointer.get();
    } else {
      return move_into(*pointer, *other);
    }
  }

  static Module& in_use(Module& child);
  static Module* set_aside(Module& child, Owned replacement);
  void add(std::string_view name, Module& child, Replacer replacer);
  void add(std::string_view name, Tensor& tensor, bool is_parameter);

  std::vector<Replacer> replacers_;  // one for each of `modules`
  std::string prefix_;
};

}  // namespace xtape
