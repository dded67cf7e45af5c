// Just enough SVG for the report: shapes, text that stays text, and axes.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/detail/scoring.hpp>

namespace xtape::recipes {

inline constexpr std::string_view blue = "#2166ac", orange = "#d6601d", grey = "#777777";
inline constexpr size_t longest_name = 25;  // characters of a class or a column

struct Point {
  double x = 0, y = 0;
};

struct Box {
  double left = 0, top = 0, width = 0, height = 0;
  double right() const { return left + width; }
  double bottom() const { return top + height; }
};

struct TextStyle {
  double size = 12;
  std::string_view anchor = "start";
  std::string_view color = "#333333";
  double angle = 0;
  size_t longest = 60;  // characters; longer text loses its middle
};

class Svg {
 public:
  void text(Point at, std::string_view words, const TextStyle& style = {});
  /// Above a box, at its left.
  void heading(const Box& box, std::string_view words) {
    text({box.left, box.top - 18}, words, {.size = 13});
  }
  void line(const std::vector<Point>& points, std::string_view color, double width = 1);
  void dot(Point at, double radius, std::string_view color, double opacity = 1);
  void rectangle(const Box& box, std::string_view color, double opacity = 1);
  std::string document(double width, double height) const;

 private:
  std::string body_;
};

/// A range that covers some values and ends on round numbers.
class Axis {
 public:
  Axis(std::string name, const std::vector<double>& values, bool logarithmic = false);
  double fraction(double value) const;
  const std::string& name() const { return name_; }
  const std::vector<double>& ticks() const { return ticks_; }
  std::string label(double tick) const;

  /// If given, it spells the ticks.
  std::function<std::string(double)> spell;

 private:
  std::string name_;
  bool logarithmic_;
  std::vector<double> ticks_;
};

/// Two axes over a box of the page.
struct Plot {
  static constexpr double label_room = 72;  // left of the box, for the ticks and the name

  Box box;
  Axis x, y;
  Point place(Point value) const;
  void draw_axes(Svg& svg) const;
  void draw_line(Svg& svg, std::vector<Point> values, std::string_view color, double width = 1.6) const;
};

/// Draws a confusion matrix where a plot would have this box, and returns its lower right corner: many
/// classes and long names take more room.
Point draw_confusion(Svg& svg, const Box& box, const Answers& answers,
                     const std::vector<std::string>& classes);

}  // namespace xtape::recipes
