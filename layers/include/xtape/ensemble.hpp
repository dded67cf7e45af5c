// Several networks that answer together.
#pragma once

#include <memory>
#include <vector>

#include <xtape/containers.hpp>

namespace xtape {

/// The mean of its members' outputs. They are named 0, 1, ... `cross_validation`, in <xtape/folds.hpp>,
/// trains each on its own rows.
class Ensemble : public Module {
 public:
  Ensemble() = default;
  /// Calls `make()` for each member, so that each draws its own weights.
  template <std::invocable Make>
  Ensemble(int64_t count, Make make) {
    for (int64_t i = 0; i < count; ++i) add(make());
  }
  static Ensemble from_call(LayerCall& call);

  template <std::derived_from<Module> Member>
  Member& add(Member member) {
    return static_cast<Member&>(*members_.emplace_back(std::make_unique<Member>(std::move(member))));
  }
  int64_t size() const { return std::ssize(members_); }
  Module& operator[](int64_t index) { return *members_.at(index); }
  const Module& operator[](int64_t index) const { return *members_.at(index); }

  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override;

 private:
  std::vector<std::unique_ptr<Module>> members_;
};

}  // namespace xtape
