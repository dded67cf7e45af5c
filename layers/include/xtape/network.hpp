// A module built from a description.
#pragma once

#include <string>
#include <string_view>

#include <xtape/containers.hpp>
#include <xtape/plan.hpp>

namespace xtape {

class Network : public Sequential {
 public:
  Network(std::string_view description, const NetworkOptions& options)
      : Network(NetworkPlan(description, options)) {}
  /// Draws the initial weights. Refuses, before allocating, weights that cannot fit in memory.
  explicit Network(NetworkPlan plan);

  /// The plan's dtype is the one that the network was built with; `dtype()` follows `to`.
  const NetworkPlan& plan() const { return plan_; }
  const std::string& description() const { return plan_.description(); }
  DType dtype() const;

  std::string summary() const { return plan_.summary(dtype()); }

 private:
  NetworkPlan plan_;
};

}  // namespace xtape
