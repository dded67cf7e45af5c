#pragma once

#include <array>
#include <csignal>

namespace xtape::cli {

/// While one lives, SIGINT and SIGTERM end the process with 130 or 143, and a broken pipe or a file
/// size limit is an error to handle, not a death. The earlier handlers come back afterwards.
class Signals {
 public:
  Signals();
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  /// From now on SIGINT and SIGTERM are only noted, so that training can save before it stops.
  static void defer();

  /// The exit status that a noted signal calls for, or 0.
  static int exit_status();

 private:
  std::array<struct sigaction, 4> earlier_{};
};

}  // namespace xtape::cli
