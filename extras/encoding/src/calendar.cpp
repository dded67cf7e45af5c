// A series' rhythm: its step, its season, and the times of rows to come.
#include <algorithm>
#include <chrono>
#include <cmath>

#include <fmt/format.h>

#include <xtape/detail/cells.hpp>

#include "timeline.hpp"

namespace xtape {
namespace data {
namespace {

constexpr int64_t seconds_in_a_day = 86'400;

bool is_weekend(double when) { return std::chrono::weekday(day_of(when)).iso_encoding() > 5; }

/// 0 unless the step is a month, a quarter, a year or the like.
int64_t months_in(double step) {
  constexpr double month = 365.2425 / 12, slack = 2.5;  // February is that much shorter
  const int64_t months = std::llround(step / month);
  return step != 28 && std::abs(step - months * month) < slack ? months : 0;  // 28 days are four weeks
}

int64_t calendar_season(const Encoding& encoding) {
  if (const int64_t months = months_in(encoding.step); months > 0) return 12 % months == 0 ? 12 / months : 0;
  if (encoding.step == 1) return encoding.workdays ? 5 : 7;
  if (encoding.step == 7) return 52;
  return encoding.step < 1 ? std::llround(std::min<double>(1 / encoding.step, seconds_in_a_day)) : 0;
}

/// The lag at which the changes are most alike, if they are alike at any.
int64_t season_of_values(std::span<const double> values, int64_t longest) {
  constexpr size_t ample = 5000;
  values = values.last(std::min(values.size(), ample));
  const auto likeness = [&](size_t lag) {
    double total = 0;
    for (size_t i = lag + 1; i < values.size(); ++i)
      total += (values[i] - values[i - 1]) * (values[i - lag] - values[i - lag - 1]);
    return total;
  };
  double most = 0.3 * likeness(0);  // a weaker correlation is no season worth the name
  int64_t season = 0;
  bool has_fallen = false;  // a smooth series is alike at short lags too
  for (int64_t lag = 1; lag <= std::min(longest, std::ssize(values) / 2); ++lag) {
    const double alike = likeness(lag);
    has_fallen |= alike < most;
    if (has_fallen && alike > most) most = alike, season = lag;
  }
  return season;
}

}  // namespace

void fit_calendar(const Timeline& timeline, std::span<const double> past, Encoding& encoding) {
  Values steps;
  for (const auto& [first, end] : timeline.series) {
    for (int64_t at = first + 1; at < end && !timeline.times.empty(); ++at)
      steps.push_back(timeline.times[at] - timeline.times[at - 1]);
  }
  std::ranges::sort(steps);
  if (!steps.empty()) encoding.step = steps[steps.size() / 2];
  const bool is_dated = encoding.time.type == Feature::Type::date;
  encoding.workdays =
      is_dated && encoding.step == 1 && steps.size() > 5 && std::ranges::none_of(timeline.times, is_weekend);
  if (encoding.classifies()) return;
  encoding.season =
      is_dated && encoding.step > 0 ? calendar_season(encoding) : season_of_values(past, encoding.input[1]);
  if (encoding.season < 2 || encoding.season >= std::ssize(past)) encoding.season = 0;
}

double time_ahead(double when, int64_t steps, const Encoding& encoding) {
  using namespace std::chrono;
  if (encoding.workdays) {
    while (steps > 0) steps -= is_weekend(++when) ? 0 : 1;
    return when;
  }
  const int64_t month_step = encoding.time.type == Feature::Type::date ? months_in(encoding.step) : 0;
  if (month_step == 0) return when + steps * encoding.step;
  const year_month_day now(day_of(when));
  const year_month then = now.year() / now.month() + months(steps * month_step);
  const bool ends_month = now.day() == (now.year() / now.month() / last).day();
  const day final_day = (then / last).day();
  return when +
         (sys_days(then / (ends_month ? final_day : std::min(now.day(), final_day))) - day_of(when)).count();
}

}  // namespace data

std::string Encoding::time_text(double when) const {
  if (time.type != Feature::Type::date) return fmt::format("{:.15g}", when);
  const double rounded = std::round(when * data::seconds_in_a_day) / data::seconds_in_a_day;
  const std::chrono::year_month_day date(data::day_of(rounded));
  std::string text =
      fmt::format("{:04}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()));
  if (time.date_format == "%Y-%m") return text;
  text += fmt::format("-{:02}", static_cast<unsigned>(date.day()));
  const int64_t seconds = std::llround((rounded - std::floor(rounded)) * data::seconds_in_a_day);
  if (seconds == 0 && step >= 1) return text;
  return text + fmt::format(" {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace xtape
