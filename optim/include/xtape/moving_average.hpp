// An exponential moving average of a module's weights.
#pragma once

#include <xtape/module.hpp>

namespace xtape {

/// Follows PyTorch's AveragedModel with `get_ema_avg_fn(decay)`. The module must outlive it.
class MovingAverage {
 public:
  explicit MovingAverage(Module& module, double decay = 0.999);

  /// Call it after each step. The first call copies the parameters, and each later one moves the average
  /// 1 - decay of the way to them. Buffers are copied as they are.
  void update();
  /// A snapshot of the average, for a module's `load_state`.
  State weights() const;
  /// Exchanges the module's values with the average, to evaluate it. A second call changes them back.
  void swap();

  /// A snapshot for resuming, named as AveragedModel's is: "module.NAME" and "n_averaged".
  State state() const;
  void load_state(const State& given);

 private:
  /// The averages as a module, which knows how to save and load them.
  struct Held : Module {
    void members(Members& m) override;
    State averages;
    Tensor count = zeros({}, DType::int64);
  };
  template <class Visit>
  void each_pair(Visit visit);

  Module* module_;
  double decay_;
  Held held_;
  bool swapped_ = false;
};

}  // namespace xtape
