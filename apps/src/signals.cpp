#include "signals.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>

namespace xtape::cli {
namespace {

constexpr std::array handled_signals{SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXFSZ};
std::atomic<bool> deferring = false;
std::atomic<int> noted_status = 0;
std::atomic<std::chrono::steady_clock::time_point> first_noted;

void on_signal(int number) {
  if (number == SIGPIPE || number == SIGXFSZ) return;
  // `timeout` and mpirun may deliver one signal twice, so a quick repeat is not impatience.
  const auto now = std::chrono::steady_clock::now();
  if (noted_status.exchange(128 + number) == 0) first_noted = now;
  if (!deferring || (number == SIGINT && now - first_noted.load() >= std::chrono::seconds(1)))
    std::_Exit(noted_status);
}

}  // namespace

Signals::Signals() {
  deferring = false;
  noted_status = 0;
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < earlier_.size(); ++i) {
    sigaction(handled_signals[i], nullptr, &earlier_[i]);
    const bool under_nohup = handled_signals[i] == SIGHUP && earlier_[i].sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(handled_signals[i], &action, nullptr);
  }
}

Signals::~Signals() {
  for (size_t i = 0; i < earlier_.size(); ++i) sigaction(handled_signals[i], &earlier_[i], nullptr);
}

void Signals::defer() { deferring = true; }

void Signals::obey() {
  deferring = false;
  if (noted_status != 0) std::_Exit(noted_status);
}

int Signals::exit_status() { return noted_status; }

}  // namespace xtape::cli
