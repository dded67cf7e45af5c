// Dates and times, through strptime.
#include <algorithm>
#include <chrono>
#include <clocale>
#include <cmath>
#include <ctime>
#include <utility>

#include <xtape/detail/cells.hpp>
#include <xtape/detail/keys.hpp>

namespace xtape::data {
namespace {

/// Reads a prefix of `text` with English month names, whatever the process's locale. Moves on if it fits.
bool take(const char*& text, const char* format, std::tm& time) {
  static const locale_t english = newlocale(LC_ALL_MASK, "C", nullptr);
  std::tm read = time;
  const char* rest = strptime_l(text, format, &read, english);
  if (rest == nullptr) return false;
  text = rest, time = read;
  return true;
}

/// Reads what may follow a date: "T10:30:00.25+01:00", " 3:05 PM". Returns the fraction of a second.
double take_time_of_day(const char*& text, std::tm& time) {
  const char* start = text;
  if (*text != 0 && std::string_view("T ,").find(*text) != std::string_view::npos) ++text;
  const bool found = take(text, " %I:%M:%S %p", time) || take(text, " %I:%M %p", time) ||
                     take(text, " %H:%M:%S", time) || take(text, " %H:%M", time);
  if (!found) text = start;
  double fraction = 0;
  if (*text == '.' && text > start) {
    for (double place = 0.1; *++text >= '0' && *text <= '9'; place /= 10) fraction += place * (*text - '0');
  }
  if (text > start && !take(text, " %z", time)) take(text, " UTC", time);
  return fraction;
}

std::optional<double> read_serial(const std::string& text) {
  constexpr double serial_of_1970 = 25569, of_1927 = 10000, of_2119 = 80000;
  const Cell cell = read_cell(text);
  if (!cell.is_number() || cell.value < of_1927 || cell.value > of_2119) return {};
  return cell.value - serial_of_1970;
}

/// A time of day, or a duration of more hours than a day has. Not a score or a ratio, as 2:1 is.
std::optional<double> read_clock(const std::string& text) {
  const size_t colon = text.find(':');
  if (colon > 4 || !keys::is_digits(std::string_view(text).substr(0, colon)) || colon + 3 > text.size())
    return {};
  const int hours = std::stoi(text), whole_days = hours / 24;
  const std::string within_day = std::to_string(hours % 24) + text.substr(colon);
  const std::optional<double> days = read_date("1970 " + within_day, "%Y");
  return days ? std::optional(*days + whole_days) : std::nullopt;
}

bool has_field(std::string_view format, std::string_view letters) {
  for (size_t at = format.find('%'); at < format.size() - 1; at = format.find('%', at + 2)) {
    if (letters.find(format[at + 1]) != std::string_view::npos) return true;
  }
  return false;
}

/// strptime makes no date of a week's number. It is read into the field of the seconds, which has the range.
std::string with_week_as_seconds(std::string format) {
  for (size_t at = format.find('%'); at < format.size() - 1; at = format.find('%', at + 2)) {
    const size_t field = std::string_view("UWVGg").find(format[at + 1]);
    if (field != std::string_view::npos) format[at + 1] = "SSSYy"[field];
  }
  return format;
}

/// The day that the format names in that week, or else the week's first.
std::chrono::sys_days day_in_week(std::chrono::year year, int week, std::string_view format,
                                  const std::tm& time) {
  using namespace std::chrono;
  const weekday first = has_field(format, "U") ? Sunday : Monday;
  const sys_days new_year = year / 1 / 1, first_whole_week = year / 1 / first[1];
  const bool starts_earlier =
      has_field(format, "V") && first_whole_week - new_year > days(3);  // as ISO counts
  const sys_days start = first_whole_week + weeks(week - 1 - starts_earlier);
  if (has_field(format, "aAuw")) return start + (weekday(time.tm_wday) - first);
  return has_field(format, "V") ? start : std::max(start, new_year);
}

}  // namespace

std::span<const std::string_view> date_formats() {
  static constexpr std::string_view formats[] = {
      "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y",  "%m/%d/%Y",  "%d-%m-%Y", "%m-%d-%Y",
      "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%y",  "%m-%d-%y",  "%y-%m-%d", "%d.%m.%y",
      "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y",  "%Y-%m",    "%Y/%m",
      "%m/%Y",    "%b %Y",    "%b-%Y",    "%G-W%V",    clock_format};
  return formats;
}

bool has_two_digit_year(std::string_view format) {
  return has_field(format, "ygDx") && !has_field(format, "C");
}

std::optional<double> read_date(const std::string& text, std::string_view format, int first_year) {
  using namespace std::chrono;
  if (format == serial_format) return read_serial(text);
  if (format == clock_format) return read_clock(text);
  const bool by_week = first_year != 0 && has_field(format, "UWV");
  std::tm time{};
  time.tm_year = 70, time.tm_mday = 1;
  const char* rest = text.c_str();
  if (!take(rest, (by_week ? with_week_as_seconds(std::string(format)) : std::string(format)).c_str(), time))
    return {};
  const int week = by_week ? std::exchange(time.tm_sec, 0) : 0;
  const double fraction = *rest == 0 ? 0 : take_time_of_day(rest, time);
  int number = time.tm_year + 1900;
  if (first_year != 0 && has_two_digit_year(format))
    number = first_year + (number % 100 - first_year % 100 + 100) % 100;
  const year_month_day date = year(number) / (time.tm_mon + 1) / time.tm_mday;
  if (rest != text.c_str() + text.size() || number < 1000 || !date.ok() || week > 53)
    return {};  // %Y takes "24" too
  const sys_days day = by_week ? day_in_week(date.year(), week, format, time) : sys_days(date);
  const double seconds = time.tm_hour * 3600 + time.tm_min * 60 + time.tm_sec - time.tm_gmtoff + fraction;
  return static_cast<double>(day.time_since_epoch().count()) + seconds / 86400;
}

}  // namespace xtape::data
