#include <xtape/schedules.hpp>

#include <cmath>
#include <numbers>

#include "common.hpp"

namespace xtape {

Schedule constant_lr(double lr) {
  detail::not_negative("constant_lr", "lr", lr);
  return [lr](int64_t) { return lr; };
}

Schedule step_decay(double lr, int64_t every, double gamma) {
  detail::not_negative("step_decay", "lr", lr);
  detail::not_negative("step_decay", "gamma", gamma);
  require(every >= 1, "step_decay", "the steps between decays must be at least 1, got {}", every);
  return [=](int64_t step) {
    const int64_t decays = step / every;
    return lr * std::pow(gamma, decays);
  };
}

Schedule warmup_cosine(double lr, int64_t warmup, int64_t total, double final_lr) {
  detail::not_negative("warmup_cosine", "lr", lr);
  detail::not_negative("warmup_cosine", "final_lr", final_lr);
  require(warmup >= 0 && warmup <= total, "warmup_cosine",
          "the warm-up must be 0 to the total of {} steps, got {}", total, warmup);
  return [=](int64_t step) {
    if (step < warmup) return lr * (step + 1) / warmup;
    if (step >= total) return final_lr;
    const double progress = static_cast<double>(step - warmup) / (total - warmup);
    return final_lr + (lr - final_lr) * (1 + std::cos(std::numbers::pi * progress)) / 2;
  };
}

}  // namespace xtape
