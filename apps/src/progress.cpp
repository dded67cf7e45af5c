#include "progress.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "console.hpp"

namespace xtape::cli {
namespace {

std::string clock_time(double seconds) {
  const int64_t s = std::llround(std::min(seconds, 1e15));
  return s < 3600 ? fmt::format("{}:{:02}", s / 60, s % 60)
                  : fmt::format("{}:{:02}:{:02}", s / 3600, s / 60 % 60, s % 60);
}

// One less than the terminal's width: writing to the last column would wrap the line.
size_t usable_columns() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return (size.ws_col > 0 ? size.ws_col : 80) - 1;
}

// A bar, then as many of the fields as fit. The bar's width follows the terminal's alone, so it holds still.
std::string bar_line(double fraction, const std::vector<std::string>& fields, size_t columns) {
  const size_t width = std::min<size_t>(columns / 6, 40);
  const std::string filled(static_cast<size_t>(fraction * static_cast<double>(width)), '#');
  std::string line = fmt::format("{:3}% [{:.<{}}]", static_cast<int>(100 * fraction), filled, width);
  for (const std::string& field : fields)
    if (line.size() + 2 + field.size() <= columns) line += "  " + field;
  return line.substr(0, columns);
}

}  // namespace

Progress::Progress() {
  const char* kind = std::getenv("TERM");
  terminal_ = isatty(STDERR_FILENO) != 0 && !(kind && std::string_view(kind) == "dumb");
}

Progress::~Progress() {
  if (line_open_) write_stderr("\n");
}

void Progress::update(const FitStatus& status) {
  ++steps_;
  ++steps_since_shown_;
  loss_since_shown_ += status.loss;
  if (!status.finished && since_shown_.seconds() < (terminal_ ? 0.1 : 5)) return;

  const double rate = static_cast<double>(steps_) / running_.seconds();
  std::vector<std::string> fields{
      status.finished ? "took " + clock_time(running_.seconds())
                      : clock_time(static_cast<double>(status.steps - status.step) / rate) + " left",
      fmt::format("{} steps/s", rate < 10 ? fmt::format("{:.2f}", rate) : grouped(std::llround(rate))),
      "loss " + rounded(loss_since_shown_ / static_cast<double>(steps_since_shown_))};
  if (status.best && status.best->valid_loss)
    fields.push_back("valid " + rounded(*status.history.back().valid_loss));
  const std::string place = fmt::format("step {}/{}", grouped(status.step), grouped(status.steps));

  if (terminal_) {
    fields.push_back(place);
    const double fraction = static_cast<double>(status.step) / static_cast<double>(status.steps);
    write_stderr('\r' + bar_line(fraction, fields, usable_columns()) + "\033[K");
    line_open_ = true;
  } else {
    note(fmt::format("{}  {}", place, fmt::join(fields, "  ")));
  }
  since_shown_ = {};
  steps_since_shown_ = 0;
  loss_since_shown_ = 0;
}

}  // namespace xtape::cli
