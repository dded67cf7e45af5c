#include "signals.hpp"

#include <atomic>
#include <cstdlib>

namespace xtape::cli {
namespace {

constexpr std::array handled_signals{SIGINT, SIGTERM, SIGPIPE, SIGXFSZ};
std::atomic<bool> deferring = false;
std::atomic<int> noted_status = 0;

void on_signal(int number) {
  if (number == SIGPIPE || number == SIGXFSZ) return;
  noted_status = 128 + number;
  if (!deferring) std::_Exit(noted_status);
}

}  // namespace

Signals::Signals() {
  deferring = false;
  noted_status = 0;
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < earlier_.size(); ++i) sigaction(handled_signals[i], &action, &earlier_[i]);
}

Signals::~Signals() {
  for (size_t i = 0; i < earlier_.size(); ++i) sigaction(handled_signals[i], &earlier_[i], nullptr);
}

void Signals::defer() { deferring = true; }

int Signals::exit_status() { return noted_status; }

}  // namespace xtape::cli
