// What the rest of the code may take for granted of an encoding, whether a file or a program made it.
#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/detail/queries.hpp>
#include <xtape/detail/text.hpp>

#include "model_parts.hpp"

namespace xtape::data {
namespace {

bool is_sound(const Feature& feature) {
  const auto positive = [](double value) { return std::isfinite(value) && value > 0; };
  return std::isfinite(feature.mean) && positive(feature.scale) && feature.knee >= 0 && feature.lead >= 0 &&
         feature.categories.size() <= max_categories && feature.first_year >= 0 &&
         feature.first_year < 10000 && std::all_of(feature.periods.begin(), feature.periods.end(), positive);
}

bool fits_errors(const Encoding& e) {
  const auto is_whole = [](const std::vector<ErrorBand>& bands) {
    return !bands.empty() &&
           std::ranges::none_of(bands, [](const ErrorBand& band) { return band.quantiles.empty(); });
  };
  return e.errors.empty() ||
         (std::ssize(e.errors) == e.output.back() && std::ranges::all_of(e.errors, is_whole));
}

bool fits_table(const Encoding& e) {
  const bool series = e.kind == DataKind::series;
  if (e.inputs.empty() || e.targets.empty() || e.vocabulary != 0 || e.flat_labels) return false;
  if (e.input.size() != 2 + series || e.input.back() != input_offsets(e.inputs).back() ||
      e.output.size() != 2)
    return false;
  if (series ? e.horizon < 1 || e.horizon > e.output[1] || e.time.type == Feature::Type::category
             : e.horizon != 0)
    return false;
  const auto is_in_reach = [&](const Feature& input) {
    return input.lead <= e.horizon && (series || input.clipped);
  };
  if (!std::ranges::all_of(e.inputs, is_in_reach) || e.season < 0 || e.season > INT32_MAX) return false;
  const int64_t values = std::max<int64_t>(e.horizon, 1) * std::ssize(e.targets);
  return values == (e.classifies() ? 1 : e.output[1]);
}

bool fits_text(const Encoding& e) {
  const auto is_character = [](const std::string& c) {
    return !c.empty() && first_code_point(c).size == c.size();
  };
  return e.input.size() == 2 && e.vocabulary == std::ssize(e.classes) && e.inputs.empty() &&
         e.output == Shape{-1, e.input[1], e.vocabulary} &&
         std::all_of(e.classes.begin(), e.classes.end(), is_character);
}

bool fits_arrays(const Encoding& e) {
  const auto spans = [](const std::vector<Feature>& features, const Shape& shape) {
    return features.size() <= 1 || std::ssize(features) == shape.back();
  };
  return spans(e.inputs, e.input) && spans(e.targets, e.output) && (e.vocabulary == 0 || e.inputs.empty()) &&
         (!e.flat_labels || e.output == Shape{-1, 1});
}

}  // namespace

std::string find_fault(const Encoding& e, const NetworkPlan& plan) {
  if (plan.input().size() < 2 || plan.output().size() < 2)
    return "a model's shapes need a batch axis and one more";
  if (e.input != plan.input().with(0, -1) || e.output != plan.output().with(0, -1)) {
    return fmt::format("the network maps {} to {}, but the data needs {} to {}", plan.input(), plan.output(),
                       e.input, e.output);
  }
  for (const Shape& shape : {e.input, e.output}) {
    if (*std::min_element(shape.begin() + 1, shape.end()) < 1)
      return fmt::format("the shape {} has an empty or unknown axis", shape);
  }
  if (e.vocabulary < 0 || (e.vocabulary > 0) != plan.takes_ids()) {
    return "token ids, and only they, need a network that starts with embedding";
  }
  if (!std::all_of(e.inputs.begin(), e.inputs.end(), is_sound) ||
      !std::all_of(e.targets.begin(), e.targets.end(), is_sound)) {
    return "a feature's mean, scale, periods or categories are out of range";
  }
  if ((e.classifies() && std::ssize(e.classes) != e.output.back()) ||
      (!e.class_shares.empty() && e.class_shares.size() != e.classes.size())) {
    return fmt::format("{} classes do not fit the output {}", e.classes.size(), e.output);
  }
  if (!fits_errors(e)) return "the record of the model's errors is damaged";
  const bool fits = e.kind == DataKind::arrays ? fits_arrays(e)
                    : e.kind == DataKind::text ? fits_text(e)
                                               : fits_table(e);
  return fits ? "" : "the encoding's features do not fit its shapes";
}

}  // namespace xtape::data
