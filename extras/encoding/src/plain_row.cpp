// A short way from a row of cells to raw values, for predictions in a real-time loop.
#include <algorithm>
#include <cmath>
#include <optional>

#include <xtape/detail/cells.hpp>
#include <xtape/detail/text.hpp>

#include "kinds.hpp"

namespace xtape::data {
namespace {

std::optional<double> plain_value(const Feature& feature, std::string_view text) {
  if (feature.type == Feature::Type::date) return {};
  if (feature.type == Feature::Type::category) {
    const auto found = std::ranges::find(feature.categories, text);
    if (found == feature.categories.end()) return {};
    return found - feature.categories.begin();
  }
  const Cell cell = read_cell(text);
  if (cell.form == Form::word) return {};
  return cell.is_number() ? cell.value : NAN;
}

}  // namespace

Tensor plain_row_values(const std::map<std::string, std::string>& row, const Encoding& encoding) {
  // One decimal comma changes how the other cells are read. A full-width one starts with the byte EF.
  const auto may_have_comma = [](const auto& cell) {
    return cell.second.find_first_of(",\xEF") != std::string::npos;
  };
  if (encoding.kind != DataKind::table || std::ranges::any_of(row, may_have_comma)) return {};
  Tensor values = empty({1, encoding.inputs.size()}, DType::float64);
  double* out = values.mutable_data<double>();
  for (const Feature& feature : encoding.inputs) {
    const auto cell = row.find(feature.name);
    const std::optional<double> value =
        cell == row.end() ? std::nullopt : plain_value(feature, trim(cell->second));
    if (!value) return {};
    *out++ = *value;
  }
  return values;
}

}  // namespace xtape::data
