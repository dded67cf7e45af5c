#include <xtape/ensemble.hpp>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>
#include <xtape/registry.hpp>

namespace xtape {

Ensemble Ensemble::from_call(LayerCall& call) {
  std::vector<std::string> names;  // of the first member's layers, which the others share
  return {checked_size("ensemble", "count", call.integer("count")), [&] {
            Sequential member;
            call.output = call.input;
            for (size_t index = 0; index < call.layer_count; ++index) {
              InnerLayer next = call.make_inner(index, call.output, index > 0);
              if (index == names.size()) names.push_back(next.name);
              member.add(names[index], std::move(next.module));
              call.output = next.output;
            }
            return member;
          }};
}

Tensor Ensemble::forward(const Tensor& x) const {
  require(size() > 0, "ensemble", "it has no members");
  Tensor total = (*this)[0](x);
  for (int64_t i = 1; i < size(); ++i) total = total + (*this)[i](x);
  return total / size();
}

void Ensemble::members(Members& m) {
  for (int64_t i = 0; i < size(); ++i) m(std::to_string(i), members_[i]);
}

}  // namespace xtape
