#pragma once

#include <chrono>
#include <string>

#include <xtape/fit.hpp>

namespace xtape::cli {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// On stderr: a bar on a terminal, and elsewhere a plain line every few seconds.
class Progress {
 public:
  Progress();
  /// Ends the bar's line, so that an error starts on its own.
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Call after each step.
  void update(const FitStatus& status);

 private:
  bool terminal_;
  Stopwatch running_, since_shown_;
  int64_t steps_ = 0, steps_since_shown_ = 0;
  double loss_since_shown_ = 0;
  bool line_open_ = false;
};

}  // namespace xtape::cli
