// Dates and times, through strptime.
#include <algorithm>
#include <chrono>
#include <clocale>
#include <cmath>
#include <ctime>

#include "cells.hpp"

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

}  // namespace

const std::vector<std::string>& date_formats() {
  static const std::vector<std::string> formats = {
      "%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y",
      "%d/%m/%y", "%m/%d/%y",  "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%d.%m.%y", "%d %b %Y", "%d-%b-%Y",
      "%d-%b-%y", "%b %d, %Y", "%b %d %Y", "%Y-%m",    "%Y/%m",    "%m/%Y",    "%b %Y",    "%b-%Y"};
  return formats;
}

std::optional<double> read_date(const std::string& text, const std::string& format) {
  if (format == serial_format) return read_serial(text);
  std::tm time{};
  time.tm_year = 70, time.tm_mday = 1;
  const char* rest = text.c_str();
  if (!take(rest, format.c_str(), time)) return {};
  const double fraction = *rest == 0 ? 0 : take_time_of_day(rest, time);
  const int year = time.tm_year + 1900;
  const auto date = std::chrono::year(year) / (time.tm_mon + 1) / time.tm_mday;
  if (rest != text.c_str() + text.size() || year < 1000 || !date.ok()) return {};  // %Y takes "24" too
  const double seconds = time.tm_hour * 3600 + time.tm_min * 60 + time.tm_sec - time.tm_gmtoff + fraction;
  return std::chrono::sys_days(date).time_since_epoch().count() + seconds / 86400;
}

}  // namespace xtape::data
