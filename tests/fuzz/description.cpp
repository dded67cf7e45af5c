#include <xtape/network.hpp>

#include "fuzz.hpp"

void fuzz(std::string_view input) {
  using namespace xtape;
  for (const NetworkOptions& options : {NetworkOptions{{-1, 4}, {-1, 2}}, NetworkOptions{{-1, 3, 4}}}) {
    attempt([&] {
      const NetworkPlan plan(input, options);
      if (plan.layers().size() > 200) return;
      plan.summary();
      if (plan.parameter_count() > 5000 || plan.activation_bytes(2) > 1e5) return;
      const Network network(plan);
      expect(network.parameter_count() == plan.parameter_count());
      const Tensor x = zeros(plan.input().with(0, 2), plan.takes_ids() ? DType::int64 : DType::float32);
      expect(network(x).shape() == plan.output().with(0, 2));
    });
  }
}
