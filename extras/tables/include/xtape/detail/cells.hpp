// What the text of one trimmed cell may stand for.
#pragma once

#include <chrono>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <xtape/table.hpp>

namespace xtape::data {

using Form = Column::Form;

struct Cell {
  Form form = Form::word;
  bool is_shortest = false;  // whether the form and the value give back the text: 1.5 and 2.0, but not 1.50
  double value = 0;          // a mark that may be either is taken as the decimal one

  bool is_number() const { return form >= Form::plain; }
};

Cell read_cell(std::string_view text);

/// Words such as "-" and "none": missing among numbers or dates, but a category among other words.
bool is_placeholder(std::string_view text);

/// The formats that are tried on a column of words. A time of day may follow any date.
std::span<const std::string_view> date_formats();
/// Two formats of our own: a spreadsheet's count of days, and a time with no date.
inline constexpr std::string_view serial_format = "serial", clock_format = "h:mm";
bool has_two_digit_year(std::string_view format);
/// Where strptime starts the hundred years that two digits stand for.
inline constexpr int usual_first_year = 1969;
/// Days since 1970, in UTC if the text names an offset. `first_year` is as in Feature.
std::optional<double> read_date(const std::string& text, std::string_view format,
                                int first_year = usual_first_year);

/// The day in which a time, in days since 1970, falls.
inline std::chrono::sys_days day_of(double when) {
  return std::chrono::sys_days(std::chrono::days(static_cast<int64_t>(std::floor(when))));
}

}  // namespace xtape::data
