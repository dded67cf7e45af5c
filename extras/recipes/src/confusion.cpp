#include <algorithm>
#include <cmath>
#include <numeric>

#include "svg.hpp"

namespace xtape::recipes {
namespace {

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
ConfusionMatrix confusion_matrix(const Answers& answers, const std::vector<std::string>& classes) {
  constexpr size_t most_classes = 40;
  std::vector<int64_t> totals(classes.size()), shown(classes.size());
  for (const double truth : answers.truth)
    if (truth >= 0) ++totals[static_cast<size_t>(truth)];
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
  const auto place = [&](double index) { return std::ranges::find(shown, index) - shown.begin(); };
  for (int64_t i = 0; i < answers.size(); ++i)
    if (answers.truth[i] >= 0) ++matrix.counts[place(answers.truth[i])][place(answers.predicted[i])];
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

}  // namespace

Point draw_confusion(Svg& svg, const Box& box, const Answers& answers,
                     const std::vector<std::string>& classes) {
  const ConfusionMatrix matrix = confusion_matrix(answers, classes);
  const double left = box.left - Plot::label_room;
  const auto count = static_cast<double>(matrix.names.size());
  const double cell = std::max(14.0, box.height / count), font = count > 20 ? 10 : 11;
  double name_room = 0;
  for (const std::string& name : matrix.names)
    name_room = std::max(name_room, 0.65 * font * static_cast<double>(std::min(name.size(), longest_name)));
  const Box grid{left + 20 + name_room, box.top, cell * count, cell * count};
  const bool upright = name_room < cell;
  svg.heading(grid, "Confusion matrix");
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
  svg.text({left, grid.top + grid.height / 2}, "true", {.anchor = "middle", .angle = -90});
  svg.text({grid.left + grid.width / 2, bottom}, "predicted", {.anchor = "middle"});
  return {grid.right() + 30, bottom + 24};
}

}  // namespace xtape::recipes
