// The exported header: its Input and Output, their encoding, and the frame around it all.
#include "export.hpp"

#include <algorithm>

#include <xtape/check.hpp>

#include "embedded_sources.hpp"
#include "encoded_rows.hpp"
#include "messages.hpp"
#include "model_file.hpp"
#include "predictions.hpp"

namespace xtape {
namespace data {
namespace {

/// Declares a member for each column, and encodes `row` into the inputs at `x`.
std::string add_columns(Code& code, const std::vector<Feature>& features) {
  const auto offsets = input_offsets(features);
  std::set<std::string> taken;
  std::string members;
  const Alphabets alphabets = add_alphabets(code, features);
  for (size_t i = 0; i < features.size(); ++i) {
    const Feature& f = features[i];
    const std::string member = new_identifier(f.name, taken), name = text_literal(f.name);
    if (f.type == Feature::Type::category) {
      members +=
          fmt::format("  std::string_view {} = {{}};  // {}: a category, empty if missing\n", member, name);
      if (f.categories.empty()) continue;
      code.body += fmt::format("    lib::runtime::encode_category(row.{}, {}, {}, {}, x + {});\n", member,
                               add_categories(code, f, alphabets), f.pooled, f.indicator, offsets[i]);
    } else {
      members += fmt::format("  double {} = missing;  // {}{}\n", member, name,
                             f.type == Feature::Type::date ? ": days since 1970-01-01" : "");
      code.body += fmt::format(
          "    lib::inputs::encode_number(row.{}, {:.16e}, {:.16e}, {}, {}, {}, x + {});\n", member, f.mean,
          f.scale, f.periods.empty() ? "nullptr" : code.add_numbers(f.periods, DType::float64),
          f.periods.size(), f.indicator, offsets[i]);
    }
  }
  return members;
}

/// The constants' names: each feature's mean, and its scale.
std::pair<std::string, std::string> add_scales(Code& code, const std::vector<Feature>& features) {
  std::vector<double> means, scales;
  for (const Feature& feature : features) means.push_back(feature.mean), scales.push_back(feature.scale);
  return {code.add_numbers(means, DType::float64), code.add_numbers(scales, DType::float64)};
}

/// Declares Input, and returns the variable that holds the network's input.
std::string add_input(Code& code, const Encoding& encoding, DType dtype) {
  const int64_t size = encoding.input.row_elements();
  if (!reads_tables(encoding)) {
    code.types +=
        fmt::format("/// One row of shape {}, in row-major order.\nusing Input = std::array<{}, {}>;\n\n",
                    encoding.input.with(0, 1), encoding.vocabulary > 0 ? "std::int64_t" : "double", size);
    if (encoding.vocabulary > 0) return "input";
  }
  const char* real = dtype == DType::float64 ? "double" : "float";
  code.body += fmt::format("  std::array<{}, {}> encoded{{}};\n", real, size);
  if (reads_tables(encoding)) {
    const bool series = encoding.kind == DataKind::series;
    code.body += fmt::format(
        "  for (std::size_t i = 0; i < {}; ++i) {{\n    const auto& row = {};\n    {}* x = &encoded[i * "
        "{}];\n",
        series ? encoding.input[1] : 1, series ? "input[i]" : "input", real, encoding.input.back());
    code.types +=
        fmt::format("struct {} {{\n{}}};\n", series ? "Row" : "Input", add_columns(code, encoding.inputs));
    code.types +=
        series ? fmt::format("/// Oldest first.\nusing Input = std::array<Row, {}>;\n\n", encoding.input[1])
               : "\n";
    code.body += "  }\n";
    return "encoded";
  }
  std::string value = "input[i]";
  if (!encoding.inputs.empty()) {
    const auto [means, scales] = add_scales(code, encoding.inputs);
    value = fmt::format("lib::inputs::standardise(input[i], {0}[i % {2}], {1}[i % {2}])", means, scales,
                        encoding.inputs.size());
  }
  code.body += fmt::format("  for (std::size_t i = 0; i < {}; ++i) encoded[i] = static_cast<{}>({});\n", size,
                           real, value);
  return "encoded";
}

/// Declares Output, and fills it from the variable `y`.
void add_output(Code& code, const Encoding& encoding, const std::string& y) {
  const int64_t size = encoding.output.row_elements();
  if (encoding.classifies()) {
    const std::string classes = code.add_texts(encoding.classes);
    code.types += fmt::format(
        "inline constexpr const auto& classes = {};\n\nstruct Output {{\n"
        "  std::size_t index = 0;  // of the likeliest class; in a sequence, at its last position\n"
        "  std::string_view label = {{}};\n  std::array<double, {}> probabilities = {{}};\n}};\n",
        classes, size);
    code.body += fmt::format(
        "  output.index = lib::runtime::softmax<{}>({}, output.probabilities.data());\n"
        "  output.label = classes[output.index];\n",
        encoding.classes.size(), y);
  } else if (reads_tables(encoding)) {
    const std::vector<std::string> names = encoding.output_names();
    std::set<std::string> taken;
    code.types += "struct Output {\n";
    for (size_t i = 0; i < names.size(); ++i) {
      const Feature& target = encoding.targets[i % encoding.targets.size()];
      const std::string member = new_identifier(names[i], taken);
      code.types += fmt::format("  double {} = 0;  // {}\n", member, text_literal(names[i]));
      code.body +=
          fmt::format("  output.{} = {}[{}] * {:.16e} + {:.16e};\n", member, y, i, target.scale, target.mean);
    }
    code.types += "};\n";
  } else {
    const std::vector<Feature> targets =
        encoding.targets.empty() ? std::vector<Feature>(1) : encoding.targets;
    const auto [means, scales] = add_scales(code, targets);
    code.types += fmt::format("/// One row of shape {}.\nusing Output = std::array<double, {}>;\n",
                              encoding.output.with(0, 1), size);
    code.body += fmt::format(
        "  for (std::size_t i = 0; i < {0}; ++i) output[i] = {1}[i] * {2}[i % {4}] + {3}[i % {4}];\n", size,
        y, scales, means, targets.size());
  }
}

/// The embedded sources go inside the model's namespace, so that two models can meet in one program.
std::pair<std::string, std::string> split_off_includes(std::string_view sources) {
  std::set<std::string_view> distinct;
  std::string includes, rest;
  while (!sources.empty()) {
    const std::string_view line = sources.substr(0, std::min(sources.find('\n'), sources.size() - 1) + 1);
    sources.remove_prefix(line.size());
    if (line.starts_with("#include <")) distinct.insert(line);
    if (!line.starts_with("#include") && !line.starts_with("#pragma once") &&
        !(line == "\n" && rest.ends_with("\n\n")))
      rest += line;
  }
  for (std::string_view line : distinct) includes += line;
  return {includes, rest};
}

void check_namespace(std::string_view name) {
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 2) {
    end = name.find("::", start);
    require(is_free_identifier(name.substr(start, end - start)), option("name_space"),
            "{} cannot name a C++ namespace", shown(name));
  }
}

}  // namespace
}  // namespace data

std::string Model::export_header(std::string_view name_space) const {
  data::require_as_described(network_, "export");
  using namespace data;
  check_namespace(name_space);
  Code code;
  const std::string input = add_input(code, encoding_, network_.dtype());
  add_output(code, encoding_, add_network(code, network_, input));
  std::string guard = fmt::format("XTAPE_MODEL_{}", name_space);
  std::replace(guard.begin(), guard.end(), ':', '0');
  const auto [includes, sources] = split_off_includes(embedded_sources);
  return fmt::format(
      R"(// A model, as written by `xtape export`. Input, Output and predict are at the end of this file.
#ifndef {guard}
#define {guard}

{includes}
namespace {name} {{
namespace detail {{
{sources}
{constants}
}}  // namespace detail

inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();

{types}
/// Takes and gives raw units. Works on the stack alone, so any number of threads may call it.
inline void predict(const Input& input, Output& output) {{
  namespace lib = detail::xtape;
{body}}}

}}  // namespace {name}

#endif
)",
      fmt::arg("guard", guard), fmt::arg("includes", includes), fmt::arg("name", name_space),
      fmt::arg("sources", sources), fmt::arg("constants", code.constants), fmt::arg("types", code.types),
      fmt::arg("body", code.body));
}

}  // namespace xtape
