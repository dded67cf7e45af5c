#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <xtape/detail/scoring.hpp>

#include "svg.hpp"

namespace xtape::recipes {
namespace {

/// Hands out the boxes of panels, two to a row.
class Page {
 public:
  Svg svg;

  Box next_panel(bool fills_row = false) {
    if (column_ == 2 || (fills_row && column_ == 1)) top_ = corner_.y + 40, column_ = 0;
    const Box box{100 + column_ * (width + gap), top_, fills_row ? 2 * width + gap : width, height};
    column_ += fills_row ? 2 : 1;
    extend({box.right() + 40, box.bottom() + 60});
    return box;
  }
  Plot next_plot(std::string_view heading, Axis x, Axis y, bool fills_row = false) {
    Plot plot{next_panel(fills_row), std::move(x), std::move(y)};
    svg.heading(plot.box, heading);
    plot.draw_axes(svg);
    return plot;
  }
  void extend(Point to) { corner_ = {std::max(corner_.x, to.x), std::max(corner_.y, to.y)}; }
  std::string document() const { return svg.document(std::max(corner_.x, 140 + 2 * width + gap), corner_.y); }

 private:
  static constexpr double width = 340, height = 300, gap = 130;
  double top_ = 110;
  int column_ = 0;
  Point corner_;
};

/// So that a file stays small, however many points there are.
std::vector<Point> at_most(size_t count, const std::vector<Point>& points) {
  if (points.size() <= count) return points;
  std::vector<Point> kept;
  kept.reserve(count);
  for (size_t i = 0; i < count; ++i) kept.push_back(points[i * (points.size() - 1) / (count - 1)]);
  return kept;
}

std::vector<double> coordinates(const std::vector<Point>& points,
                                std::initializer_list<double Point::*> axes) {
  std::vector<double> values;
  for (const Point& point : points)
    for (const auto axis : axes) values.push_back(point.*axis);
  return values.empty() ? std::vector{0.0} : values;
}

/// Names a curve in its colour, above the plot and this far from its right edge.
void legend(Svg& svg, const Plot& plot, double inset, std::string_view name, std::string_view color) {
  svg.text({plot.box.right() - inset, plot.box.top - 18}, name, {.anchor = "end", .color = color});
}

void draw_curves(Page& page, const FitStatus& status) {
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
  const auto [least, most] = std::ranges::minmax(losses);
  const Plot plot = page.next_plot("Loss", Axis("step", {0, train.back().x}),
                                   Axis("loss", losses, least > 0 && most > 20 * least));
  plot.draw_line(page.svg, train, blue);
  page.svg.dot(plot.place(train.back()), 1.6, blue);
  legend(page.svg, plot, valid.empty() ? 0 : 130, "training", blue);
  if (valid.empty()) return;
  plot.draw_line(page.svg, valid, orange);
  legend(page.svg, plot, 0, "validation (● kept)", orange);
  page.svg.dot(plot.place({static_cast<double>(status.best->step), *status.best->valid_loss}), 4, orange);
}

void draw_dots(Svg& svg, const Plot& plot, const std::vector<Point>& points) {
  for (const Point& point : points) svg.dot(plot.place(point), 2.4, blue, points.size() > 200 ? 0.35 : 0.7);
}

void draw_diagonal(Svg& svg, const Box& box) {
  svg.line({{box.left, box.bottom()}, {box.right(), box.top}}, grey);
}

/// Both are of the first target.
void draw_scatter_and_residuals(Page& page, const Answers& answers, const std::string& target) {
  std::vector<Point> pairs, residuals;
  for (size_t i = 0; i < answers.truth.size(); i += answers.width)
    if (std::isfinite(answers.truth[i] - answers.predicted[i]))
      pairs.push_back({answers.truth[i], answers.predicted[i]});
  pairs = at_most(800, pairs);
  const std::vector<double> values = coordinates(pairs, {&Point::x, &Point::y});
  const Plot scatter = page.next_plot("Predicted against true", Axis("true " + target, values),
                                      Axis("predicted " + target, values));
  draw_diagonal(page.svg, scatter.box);
  draw_dots(page.svg, scatter, pairs);

  std::vector<double> errors{0};
  for (const auto& [truth, predicted] : pairs)
    residuals.push_back({predicted, errors.emplace_back(truth - predicted)});
  const Plot plot =
      page.next_plot("Residuals", Axis("predicted " + target, coordinates(residuals, {&Point::x})),
                     Axis("true less predicted", errors));
  plot.draw_line(page.svg, {{plot.x.ticks().front(), 0}, {plot.x.ticks().back(), 0}}, grey, 1);
  draw_dots(page.svg, plot, residuals);
}

/// The end of the first series: the forecasts one step ahead, and the last one for all its steps.
void draw_forecast(Page& page, const Answers& answers, const Encoding& encoding) {
  constexpr int64_t most_rows = 200;
  const int64_t end = std::ssize(answers.time), targets = std::ssize(encoding.targets);
  std::vector<Point> truth, next, whole;
  for (int64_t i = std::max<int64_t>(end - most_rows, 0); i < end; ++i) {
    truth.push_back({answers.time[i], answers.truth[i * answers.width]});
    next.push_back({answers.time[i], answers.predicted[i * answers.width]});
  }
  for (int64_t step = 0; step < encoding.horizon; ++step) {
    const int64_t place = (end - 1) * answers.width + step * targets;
    whole.push_back(
        {next.back().x + step * (encoding.step > 0 ? encoding.step : 1), answers.predicted[place]});
    if (step > 0) truth.push_back({whole.back().x, answers.truth[place]});
  }
  std::vector<Point> all = truth;
  for (const auto* more : {&next, &whole}) all.insert(all.end(), more->begin(), more->end());
  if (!std::ranges::all_of(all, [](const Point& point) { return std::isfinite(point.y); })) return;
  Axis time(encoding.time.name.empty() ? "row" : encoding.time.name, coordinates(all, {&Point::x}));
  time.spell = [&](double when) { return encoding.time_text(when); };
  const Plot plot = page.next_plot("Forecast over time", time,
                                   Axis(encoding.targets[0].name, coordinates(all, {&Point::y})), true);
  plot.draw_line(page.svg, truth, grey);
  plot.draw_line(page.svg, next, blue);
  legend(page.svg, plot, whole.size() > 1 ? 260 : 120, "true", grey);
  legend(page.svg, plot, whole.size() > 1 ? 140 : 0, "one step ahead", blue);
  if (whole.size() == 1) return;
  plot.draw_line(page.svg, whole, orange);
  legend(page.svg, plot, 0, fmt::format("1 to {} steps ahead", whole.size()), orange);
}

void draw_roc(Page& page, const Answers& answers, const std::string& second_class) {
  std::vector<Point> curve;
  for (const auto& [x, y] : roc_curve(answers))
    if (!std::isnan(x + y)) curve.push_back({x, y});
  const Plot plot = page.next_plot("ROC, for " + second_class, Axis("false positive rate", {0, 1}),
                                   Axis("true positive rate", {0, 1}));
  draw_diagonal(page.svg, plot.box);
  plot.draw_line(page.svg, at_most(500, curve), blue);
}

/// Each dot is for a tenth of the answers, in the order of their probabilities, or for more of a few answers.
void draw_calibration(Page& page, const Answers& answers, const std::string& second_class) {
  std::vector<int64_t> order = answers.with_a_chance();
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return answers.chance[i]; });
  const size_t count = std::min(std::clamp<size_t>(order.size() / 20, 2, 10), order.size());
  std::vector<Point> dots;
  for (size_t dot = 0; dot < count; ++dot) {
    double said = 0, seen = 0, total = 0;
    for (size_t place = dot * order.size() / count; place < (dot + 1) * order.size() / count; ++place) {
      const double weight = answers.weight[order[place]];
      said += weight * answers.chance[order[place]], seen += weight * answers.truth[order[place]],
          total += weight;
    }
    dots.push_back({said / total, seen / total});
  }
  const Plot plot = page.next_plot("Calibration", Axis("predicted probability of " + second_class, {0, 1}),
                                   Axis("true share", {0, 1}));
  draw_diagonal(page.svg, plot.box);
  plot.draw_line(page.svg, dots, blue);
  for (const Point& dot : dots) page.svg.dot(plot.place(dot), 3, blue);
}

void draw_importance(Page& page, Importance importance) {
  constexpr size_t most_columns = 12;
  constexpr double name_room = 85, value_room = 45;  // inside the box; names also take the room for ticks
  const Box box = page.next_panel();
  page.svg.heading(box, "Importance: the rise in loss with a column shuffled");
  importance.resize(std::min(importance.size(), most_columns));
  const double row = box.height / most_columns, most = importance[0].second;
  for (double top = box.top; const auto& [column, rise] : importance) {
    const double length =
        rise > 0 && std::isfinite(most) ? (box.width - name_room - value_room) * rise / most : 0;
    const Box bar{box.left + name_room, top + 3, length, row - 6};
    page.svg.text({bar.left - 6, top + row / 2}, column,
                  {.size = 11, .anchor = "end", .longest = longest_name});
    page.svg.rectangle(bar, blue);
    page.svg.text({bar.right() + 5, top + row / 2}, fmt::format("{:.3f}", rise), {.size = 10, .color = grey});
    top += row;
  }
}

}  // namespace

std::string draw_report(const Report& report) {
  const auto& [title, subtitle, status, answers, encoding, importance] = report;
  Page page;
  page.svg.text({24, 30}, title, {.size = 18});
  page.svg.text({24, 56}, subtitle, {.color = grey, .longest = 140});
  if (!encoding.classifies() && !answers.time.empty()) draw_forecast(page, answers, encoding);
  draw_curves(page, status);
  if (encoding.classifies()) {
    page.extend(draw_confusion(page.svg, page.next_panel(), answers, encoding.classes));
  } else {
    draw_scatter_and_residuals(page, answers, encoding.output_names().front());
  }
  if (encoding.classes.size() == 2) {
    draw_roc(page, answers, encoding.classes[1]);
    draw_calibration(page, answers, encoding.classes[1]);
  }
  if (!importance.empty()) draw_importance(page, importance);
  return page.document();
}

}  // namespace xtape::recipes
