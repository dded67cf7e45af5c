#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace xtape::cli {

/// The median of at least five calls, after three to warm up.
inline double median_seconds(const std::function<void()>& call, double budget) {
  using Clock = std::chrono::steady_clock;
  for (int i = 0; i < 3; ++i) call();
  std::vector<double> samples;
  for (double spent = 0; samples.size() < 5 || spent < budget; spent += samples.back()) {
    const Clock::time_point start = Clock::now();
    call();
    samples.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::nth_element(samples.begin(), middle, samples.end());
  return *middle;
}

}  // namespace xtape::cli
