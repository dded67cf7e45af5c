#include "svg.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <xtape/detail/scoring.hpp>
#include <xtape/detail/text.hpp>

namespace xtape::recipes {
namespace {

// Splits UTF-8 into characters that XML can hold; controls become their visible symbols.
std::vector<std::string> xml_characters(std::string_view words) {
  std::vector<std::string> characters;
  while (!words.empty()) {
    const auto [code, size] = first_code_point(words);
    words.remove_prefix(std::max<size_t>(size, 1));
    const bool unfit = size == 0 || code == 0xFFFE || code == 0xFFFF;
    const char32_t shown = unfit ? U'\uFFFD' : code < U' ' ? U'␀' + code : code;
    const bool markup = shown == U'<' || shown == U'>' || shown == U'&';
    characters.push_back(markup || shown > U'~' ? fmt::format("&#{};", static_cast<uint32_t>(shown))
                                                : std::string(1, static_cast<char>(shown)));
  }
  return characters;
}

std::string xml_text(std::string_view words, size_t longest) {
  auto characters = xml_characters(words);
  if (characters.size() > longest) {
    // Long names that share a beginning usually differ at their end.
    const auto kept = static_cast<std::ptrdiff_t>((longest - 1) / 2);
    characters.insert(characters.erase(characters.begin() + kept, characters.end() - kept), "…");
  }
  return fmt::format("{}", fmt::join(characters, ""));
}

// The least of 1, 2 and 5 times a power of ten that is at least `rough`.
double round_step(double rough) {
  const double power = std::pow(10.0, std::floor(std::log10(rough)));
  for (const double factor : {1.0, 2.0, 5.0})
    if (factor * power >= rough) return factor * power;
  return 10 * power;
}

}  // namespace

void Svg::text(Point at, std::string_view words, const TextStyle& style) {
  body_ += fmt::format(
      "<text transform=\"translate({:.1f} {:.1f}) rotate({})\" dy=\"0.35em\" font-size=\"{:.1f}\" "
      "text-anchor=\"{}\" fill=\"{}\">{}</text>\n",
      at.x, at.y, style.angle, style.size, style.anchor, style.color, xml_text(words, style.longest));
}

void Svg::line(const std::vector<Point>& points, std::string_view color, double width) {
  body_ += fmt::format(R"(<polyline fill="none" stroke="{}" stroke-width="{}" points=")", color, width);
  for (const Point& point : points) body_ += fmt::format("{:.1f},{:.1f} ", point.x, point.y);
  body_ += "\"/>\n";
}

void Svg::dot(Point at, double radius, std::string_view color, double opacity) {
  body_ += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{}\" fill=\"{}\" opacity=\"{}\"/>\n", at.x,
                       at.y, radius, color, opacity);
}

void Svg::rectangle(const Box& box, std::string_view color, double opacity) {
  body_ += fmt::format(
      "<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\" fill=\"{}\" opacity=\"{:.2f}\"/>\n",
      box.left, box.top, box.width, box.height, color, opacity);
}

std::string Svg::document(double width, double height) const {
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0:.0f}\" height=\"{1:.0f}\" "
      "viewBox=\"0 0 {0:.0f} {1:.0f}\" font-family=\"sans-serif\" xml:space=\"preserve\">\n"
      "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{2}</svg>\n",
      width, height, body_);
}

Axis::Axis(std::string name, const std::vector<double>& values, bool logarithmic)
    : name_(std::move(name)), logarithmic_(logarithmic) {
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  double low = logarithmic ? std::log10(*least) : *least, high = logarithmic ? std::log10(*most) : *most;
  if (high - low <= 1e-9 * std::abs(high)) {  // a single value gets room on both sides
    const double room = high == 0 ? 1 : std::abs(high) / 10;
    low -= room;
    high += room;
  }
  const double rough = high / 6 - low / 6;
  const double step = round_step(logarithmic ? std::max(rough, 1.0) : rough);
  for (auto i = std::llround(std::floor(low / step)); i <= std::llround(std::ceil(high / step)); ++i) {
    const double tick = static_cast<double>(i) * step;
    ticks_.push_back(logarithmic ? std::pow(10.0, tick) : tick);
  }
}

double Axis::fraction(double value) const {
  const auto scaled = [&](double v) { return logarithmic_ ? std::log10(v) : v; };
  return (scaled(value) - scaled(ticks_.front())) / (scaled(ticks_.back()) - scaled(ticks_.front()));
}

std::string Axis::label(double tick) const {
  if (spell) return spell(tick);
  const bool whole = tick == std::round(tick) && std::abs(tick) < 1e8;
  return whole ? grouped(std::llround(tick)) : fmt::format("{:.8g}", tick);
}

Point Plot::place(Point value) const {
  return {box.left + x.fraction(value.x) * box.width, box.bottom() - y.fraction(value.y) * box.height};
}

void Plot::draw_line(Svg& svg, std::vector<Point> values, std::string_view color, double width) const {
  for (Point& value : values) value = place(value);
  svg.line(values, color, width);
}

void Plot::draw_axes(Svg& svg) const {
  for (const double tick : x.ticks()) {
    const double at = place({tick, y.ticks().front()}).x;
    svg.line({{at, box.top}, {at, box.bottom()}}, "#e4e4e4");
    svg.text({at, box.bottom() + 14}, x.label(tick), {.size = 10, .anchor = "middle"});
  }
  for (const double tick : y.ticks()) {
    const double at = place({x.ticks().front(), tick}).y;
    svg.line({{box.left, at}, {box.right(), at}}, "#e4e4e4");
    svg.text({box.left - 6, at}, y.label(tick), {.size = 10, .anchor = "end"});
  }
  svg.text({box.left + box.width / 2, box.bottom() + 36}, x.name(), {.anchor = "middle", .longest = 48});
  svg.text({box.left - label_room, box.top + box.height / 2}, y.name(),
           {.anchor = "middle", .angle = -90, .longest = 48});
}

}  // namespace xtape::recipes
