// Learning rates as plain functions of the step: optimizer.set_lr(schedule(step)).
#pragma once

#include <cstdint>
#include <functional>

namespace xtape {

/// The learning rate for a step, counted from 0.
using Schedule = std::function<double(int64_t step)>;

Schedule constant_lr(double lr);

/// Multiplies the rate by `gamma` after every `every` steps.
Schedule step_decay(double lr, int64_t every, double gamma = 0.1);

/// Rises in a line from lr / warmup to lr over the first `warmup` steps, then falls along half a cosine
/// to `final_lr` at step `total`, and stays there.
Schedule warmup_cosine(double lr, int64_t warmup, int64_t total, double final_lr = 0);

}  // namespace xtape
