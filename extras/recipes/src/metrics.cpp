// Scores and their standard errors. Every mean is by the answers' weights.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include <xtape/detail/scoring.hpp>

namespace xtape::recipes {
namespace {

template <class Value>
double mean_of(const Answers& answers, Value value) {
  double total = 0, weight = 0;
  for (int64_t i = 0; i < answers.size(); ++i)
    if (answers.weight[i] > 0) total += answers.weight[i] * value(i), weight += answers.weight[i];
  return total / weight;
}

/// Of a score that each answer moves by its `influence`, where only groups are independent. It is at least
/// what one more group would do, if that could move the score by `surprise`.
template <class Influence>
double standard_error(const Answers& answers, Influence influence, double surprise = 0) {
  std::vector<std::pair<int64_t, double>> pulls;
  double weight = 0;
  for (int64_t i = 0; i < answers.size(); ++i) {
    pulls.emplace_back(answers.group[i], answers.weight[i] * influence(i));
    weight += answers.weight[i];
  }
  std::ranges::stable_sort(pulls, {}, [](const auto& pull) { return pull.first; });
  double squares = 0, groups = 0, of_group = 0;
  for (size_t i = 0; i < pulls.size(); ++i) {
    of_group += pulls[i].second;
    if (i + 1 < pulls.size() && pulls[i + 1].first == pulls[i].first) continue;
    squares += of_group * of_group, groups += 1, of_group = 0;
  }
  return groups > 1 ? std::max(std::sqrt(squares * groups / (groups - 1)) / weight, surprise / (groups + 1))
                    : NAN;
}

double area_under(const std::vector<std::pair<double, double>>& curve) {
  double area = 0;
  for (size_t i = 1; i < curve.size(); ++i)
    area += (curve[i].first - curve[i - 1].first) * (curve[i].second + curve[i - 1].second) / 2;
  return area;
}

Metrics of_classes(Answers answers, const Encoding& encoding) {
  std::vector<double> totals(encoding.classes.size()), found(totals.size());
  const auto is_right = [&](int64_t i) { return answers.truth[i] == answers.predicted[i] ? 1.0 : 0.0; };
  for (int64_t i = 0; i < answers.size(); ++i) {
    if (answers.truth[i] < 0) {  // ignored
      answers.weight[i] = 0;
      continue;
    }
    const auto truth = static_cast<size_t>(answers.truth[i]);
    totals[truth] += answers.weight[i], found[truth] += answers.weight[i] * is_right(i);
  }
  Metrics metrics;
  const double accuracy = mean_of(answers, is_right);
  if (!answers.chance.empty()) metrics.scores.emplace_back("auc", area_under(roc_curve(answers)));
  metrics.scores.emplace_back("accuracy", accuracy);
  // Without a mistake there is no spread, yet the next answer may be wrong.
  metrics.error = standard_error(
      answers, [&](int64_t i) { return is_right(i) - accuracy; }, 1);
  for (size_t c = 0; c < totals.size() && encoding.kind != DataKind::text; ++c)
    if (totals[c] > 0) metrics.recalls.emplace_back(encoding.classes[c], found[c] / totals[c]);
  return metrics;
}

Metrics of_numbers(const Answers& answers) {
  const int64_t width = answers.width;
  double squared = 0, absolute = 0, r2 = 0;
  std::vector<double> influence(answers.size());  // on R², by the delta method
  for (int64_t t = 0; t < width; ++t) {
    const auto from_first = [&](int64_t i) { return answers.truth[i * width + t] - answers.truth[t]; };
    const auto miss = [&](int64_t i) {
      return answers.predicted[i * width + t] - answers.truth[i * width + t];
    };
    const double centre = mean_of(answers, from_first);
    const auto deviation_squared = [&](int64_t i) { return std::pow(from_first(i) - centre, 2); };
    const double spread = mean_of(answers, deviation_squared);
    const double error = mean_of(answers, [&](int64_t i) { return miss(i) * miss(i); });
    squared += error / width;
    absolute += mean_of(answers, [&](int64_t i) { return std::abs(miss(i)); }) / width;
    r2 += spread > 0 ? (1 - error / spread) / width : NAN;
    for (int64_t i = 0; i < answers.size(); ++i)
      influence[i] += (error / spread * deviation_squared(i) - miss(i) * miss(i)) / spread / width;
  }
  return {.scores = {{"rmse", std::sqrt(squared)}, {"mae", absolute}, {"r2", r2}},
          .error = standard_error(answers, [&](int64_t i) { return influence[i]; })};
}

}  // namespace

Metrics metrics_of(const Answers& answers, const Encoding& encoding) {
  return encoding.classifies() ? of_classes(answers, encoding) : of_numbers(answers);
}

std::vector<std::pair<double, double>> roc_curve(const Answers& answers) {
  std::vector<int64_t> order = answers.with_a_chance();
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return answers.chance[i]; });
  std::vector<std::pair<double, double>> curve{{0, 0}};
  for (size_t place = 0; place < order.size(); ++place) {
    const int64_t i = order[place];
    if (place == 0 || answers.chance[i] != answers.chance[order[place - 1]]) curve.push_back(curve.back());
    (answers.truth[i] == 0 ? curve.back().first : curve.back().second) += answers.weight[i];
  }
  const auto [firsts, seconds] = curve.back();
  for (auto& [x, y] : curve) x /= firsts, y /= seconds;
  return curve;
}

std::string rounded(double value) {
  if (std::isnan(value)) return "undefined";
  const bool whole = std::abs(value) >= 1e3 && std::abs(value) < 1e12;
  return whole ? grouped(std::llround(value)) : fmt::format("{:.4g}", value);
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  return text;
}

Json Metrics::json() const {
  Json all{{"rows", rows}, {"loss", loss}};
  for (const auto& [name, value] : scores) all[name] = value;
  all["error"] = error;
  for (const auto& [name, value] : recalls) all["recall"][name] = value;
  return all;
}

std::string Metrics::line() const {
  const auto to_four_places = [](double value) { return std::round(value * 1e4) / 1e4 + 0.0; };  // and no -0
  std::string text = "loss " + rounded(loss);
  for (const auto& [name, value] : scores)
    text += fmt::format("  {} {}", name, rounded(name == "r2" ? to_four_places(value) : value));
  return std::isnan(error) ? text : fmt::format("{} ± {:.2g}", text, to_four_places(error));
}

}  // namespace xtape::recipes
