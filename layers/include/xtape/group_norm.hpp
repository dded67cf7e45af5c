#pragma once

#include <xtape/check.hpp>
#include <xtape/images.hpp>
#include <xtape/ops.hpp>
#include <xtape/registry.hpp>

namespace xtape {

/// Normalises each example of [B, ..., C] over its real positions and each group of channels.
class GroupNorm : public Module {
 public:
  GroupNorm(int64_t groups, int64_t channels, double eps = 1e-5)
      : weight(full_parameter({checked_size("group_norm", "channels", channels)}, 1)),
        bias(full_parameter({channels}, 0)),
        groups_(checked_size("group_norm", "groups", groups)),
        eps_(eps) {
    require(channels % groups == 0, "group_norm", "the groups must divide the {} channels, got {}", channels,
            groups);
  }

  static GroupNorm from_call(LayerCall& call) {
    call.streams = false;
    return {call.integer("groups"), call.width()};
  }

  Tensor forward(const Tensor& x) const override {
    cache_slot("group_norm", false);
    const Tensor lengths = lengths_for(x);
    if (!lengths.defined() || x.size() == 0) return group_norm(x, groups_, weight, bias, eps_);
    std::vector<Tensor> sequences = chunk(x, lengths.size());
    const int64_t* length = lengths.data<int64_t>();
    for (Tensor& sequence : sequences) {
      const Tensor real = group_norm(slice(sequence, 1, 0, *length), groups_, weight, bias, eps_);
      sequence = concat({real, zeros(real.shape().with(1, x.shape()[1] - *length++), x.dtype())}, 1);
    }
    return concat(sequences);
  }

  void members(Members& m) override {
    m("weight", weight);
    m("bias", bias);
  }

  Tensor weight, bias;

 private:
  int64_t groups_;
  double eps_;
};

}  // namespace xtape
