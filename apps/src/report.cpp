#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "console.hpp"
#include "svg.hpp"

namespace xtape::cli {
namespace {

constexpr std::string_view blue = "#2166ac", orange = "#d6601d", grey = "#777777";
constexpr Box curves_box{100, 110, 340, 320};
constexpr size_t longest_name = 25;
constexpr double second_panel = 490;  // its left edge

void heading(Svg& svg, double left, const std::string& words) {
  svg.text({left, curves_box.top - 18}, words, {.size = 13});
}

void draw_curves(Svg& svg, const FitStatus& status) {
  std::vector<Point> train, valid;
  std::vector<double> losses;
  const size_t stride = 1 + status.history.size() / 500;
  for (size_t i = 0; i < status.history.size(); ++i) {
    const Measurement& m = status.history[i];
    if (i % stride != 0 && m != status.best && m.step != status.step) continue;
    train.push_back({static_cast<double>(m.step), m.train_loss});
    if (m.valid_loss) valid.push_back({static_cast<double>(m.step), *m.valid_loss});
    losses.insert(losses.end(), {m.train_loss, m.valid_loss.value_or(m.train_loss)});
  }
  const auto [least, most] = std::minmax_element(losses.begin(), losses.end());
  const bool logarithmic = *least > 0 && *most > 20 * *least;
  const Plot plot{curves_box, Axis("step", {0, train.back().x}), Axis("loss", losses, logarithmic)};
  heading(svg, curves_box.left, "Loss");
  plot.draw_axes(svg);

  const auto curve = [&](std::vector<Point> points, std::string_view name, std::string_view color,
                         double right) {
    for (Point& point : points) point = plot.place(point);
    svg.line(points, color, 1.6);
    svg.dot(points.back(), 1.6, color);
    svg.text({right, curves_box.top - 18}, name, {.anchor = "end", .color = color});
  };
  curve(train, "training", blue, curves_box.right() - (valid.empty() ? 0 : 130));
  if (valid.empty()) return;
  curve(valid, "validation (● kept)", orange, curves_box.right());
  svg.dot(plot.place({static_cast<double>(status.best->step), *status.best->valid_loss}), 4, orange);
}

// Each of the next two returns the lower right corner of what it drew.
Point draw_scatter(Svg& svg, const Evaluation& evaluation, const std::string& target) {
  std::vector<double> values;
  for (const auto& [truth, predicted] : evaluation.pairs) values.insert(values.end(), {truth, predicted});
  if (values.empty()) values = {0};
  const Plot plot{{second_panel + 80, curves_box.top, curves_box.width, curves_box.height},
                  Axis("true " + target, values),
                  Axis("predicted " + target, values)};
  heading(svg, plot.box.left, "Predicted against true");
  plot.draw_axes(svg);
  svg.line({{plot.box.left, plot.box.bottom()}, {plot.box.right(), plot.box.top}}, grey);
  const double opacity = evaluation.pairs.size() > 200 ? 0.35 : 0.7;
  for (const auto& [truth, predicted] : evaluation.pairs)
    svg.dot(plot.place({truth, predicted}), 2.4, blue, opacity);
  return {plot.box.right() + 40, plot.box.bottom() + 60};
}

struct ConfusionMatrix {
  std::vector<std::string> names;
  std::vector<std::vector<int64_t>> counts;  // [true][predicted]
};

// Names that have to be shortened first lose the words that they all begin with.
void drop_shared_words(std::vector<std::string>& names) {
  if (std::all_of(names.begin(), names.end(), [](const auto& name) { return name.size() <= longest_name; }))
    return;
  const auto [first, last] = std::minmax_element(names.begin(), names.end());
  const std::string shared(first->begin(),
                           std::mismatch(first->begin(), first->end(), last->begin(), last->end()).first);
  const size_t word_end = shared.find_last_of(" _-/");
  if (word_end == std::string::npos) return;
  for (std::string& name : names) name = "…" + name.substr(word_end + 1);
}

// The commonest classes in their own order, and the rest pooled in a last row and column.
ConfusionMatrix confusion_matrix(const Evaluation& evaluation, const std::vector<std::string>& classes) {
  constexpr size_t most_classes = 40;
  std::vector<int64_t> totals(classes.size()), shown(classes.size());
  for (const auto& [cell, count] : evaluation.confusion) totals[cell.first] += count;
  std::iota(shown.begin(), shown.end(), 0);
  std::stable_sort(shown.begin(), shown.end(), [&](int64_t a, int64_t b) { return totals[a] > totals[b]; });
  shown.resize(std::min(shown.size(), most_classes));
  std::sort(shown.begin(), shown.end());

  ConfusionMatrix matrix;
  for (const int64_t index : shown) matrix.names.push_back(classes[index] == " " ? "␣" : classes[index]);
  drop_shared_words(matrix.names);
  if (shown.size() < classes.size())
    matrix.names.push_back(grouped(std::ssize(classes) - std::ssize(shown)) + " others");
  matrix.counts.assign(matrix.names.size(), std::vector<int64_t>(matrix.names.size()));
  const auto place = [&](int64_t index) {
    return std::find(shown.begin(), shown.end(), index) - shown.begin();
  };
  for (const auto& [cell, count] : evaluation.confusion)
    matrix.counts[place(cell.first)][place(cell.second)] += count;
  return matrix;
}

void draw_cell(Svg& svg, const Box& box, int64_t count, int64_t row_total, bool correct) {
  if (count == 0) return;
  const double strength = std::sqrt(static_cast<double>(count) / static_cast<double>(row_total));
  svg.rectangle(box, correct ? blue : orange, strength);
  const std::string digits = std::to_string(count);
  const double size = std::min({13.0, 0.7 * box.width, 1.5 * box.width / static_cast<double>(digits.size())});
  if (size < 6.5) return;
  svg.text({box.left + box.width / 2, box.top + box.height / 2}, digits,
           {.size = size, .anchor = "middle", .color = strength > 0.7 ? "white" : "black"});
}

Point draw_confusion(Svg& svg, const ConfusionMatrix& matrix) {
  const auto count = static_cast<double>(matrix.names.size());
  const double cell = std::max(14.0, curves_box.height / count), font = count > 20 ? 10 : 11;
  double name_room = 0;
  for (const std::string& name : matrix.names)
    name_room = std::max(name_room, 0.65 * font * static_cast<double>(std::min(name.size(), longest_name)));
  const Box grid{second_panel + 20 + name_room, curves_box.top, cell * count, cell * count};
  const bool upright = name_room < cell;
  heading(svg, grid.left, "Confusion matrix");
  svg.rectangle(grid, "#f4f4f4");

  for (size_t row = 0; row < matrix.names.size(); ++row) {
    const double offset = cell * static_cast<double>(row);
    svg.text({grid.left - 6, grid.top + offset + cell / 2}, matrix.names[row],
             {.size = font, .anchor = "end", .longest = longest_name});
    svg.text({grid.left + offset + cell / 2, grid.bottom() + 10}, matrix.names[row],
             {.size = font,
              .anchor = upright ? "middle" : "end",
              .angle = upright ? 0.0 : -90.0,
              .longest = longest_name});
    const auto& counts = matrix.counts[row];
    const int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
    for (size_t column = 0; column < counts.size(); ++column)
      draw_cell(svg, {grid.left + cell * static_cast<double>(column), grid.top + offset, cell, cell},
                counts[column], total, row == column);
  }
  const double bottom = grid.bottom() + (upright ? 36 : name_room + 24);
  svg.text({second_panel, grid.top + grid.height / 2}, "true", {.anchor = "middle", .angle = -90});
  svg.text({grid.left + grid.width / 2, bottom}, "predicted", {.anchor = "middle"});
  return {grid.right() + 30, bottom + 24};
}

}  // namespace

std::string draw_report(const std::string& title, const std::string& subtitle, const FitStatus& status,
                        const Evaluation& evaluation, const Encoding& encoding) {
  Svg svg;
  svg.text({24, 30}, title, {.size = 18});
  svg.text({24, 56}, subtitle, {.color = grey, .longest = 130});
  draw_curves(svg, status);
  const Point corner = encoding.classifies()
                           ? draw_confusion(svg, confusion_matrix(evaluation, encoding.classes))
                           : draw_scatter(svg, evaluation, encoding.output_names().front());
  return svg.document(corner.x, corner.y);
}

}  // namespace xtape::cli
