#pragma once

#include <array>
#include <csignal>

namespace xtape::cli {

/// While one lives, SIGHUP, SIGINT and SIGTERM end the process with 128 plus their number, and a broken pipe
/// or a file size limit is an error to handle, not a death. The earlier handlers come back afterwards.
class Signals {
 public:
  Signals();
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  /// From now on those three are only noted, so that training can save before it stops. Whoever cannot wait
  /// for that presses Ctrl-C again, a second or more later.
  static void defer();
  /// Ends the deferring, and the process if a signal was noted.
  static void obey();

  /// The exit status that a noted signal calls for, or 0.
  static int exit_status();

 private:
  std::array<struct sigaction, 5> earlier_{};
};

}  // namespace xtape::cli
