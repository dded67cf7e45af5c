#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/queries.hpp>

#include "header.hpp"

namespace xtape::exporting {
namespace {

/// A member's name that is like `text` and not yet in `taken`.
std::string new_identifier(std::string_view text, std::set<std::string>& taken) {
  std::string plain(text.substr(0, 60)), stem;
  std::replace_if(plain.begin(), plain.end(), std::not_fn(is_name_character), ' ');
  for (const std::string& word : data::words_of_name(plain)) stem += (stem.empty() ? "" : "_") + word;
  if (!is_free_identifier(stem)) stem = stem.empty() ? "column" : "column_" + stem;
  std::string name = stem;
  for (size_t number = taken.size() + 1; !taken.insert(name).second; ++number)
    name = fmt::format("{}_{}", stem, number);
  return name;
}

/// A struct with a member for each column, and `detail::read`, which makes raw values of it.
std::string row_type(Code& code, const std::string& name, const std::vector<Feature>& features) {
  std::set<std::string> taken;
  std::string members, reads;
  const Alphabets alphabets = add_alphabets(code, features);
  for (size_t i = 0; i < features.size(); ++i) {
    const Feature& feature = features[i];
    const std::string member = new_identifier(feature.title(), taken), column = text_literal(feature.title());
    std::string value = "row." + member;
    if (feature.type == Feature::Type::category) {
      members +=
          fmt::format("  std::string_view {} = {{}};  // {}: a category, empty if missing\n", member, column);
      value = feature.categories.empty() ? "missing"
                                         : fmt::format("xtape::runtime::category_index({}, {})", value,
                                                       add_categories(code, feature, alphabets));
    } else {
      members += fmt::format("  double {} = detail::missing;  // {}{}\n", member, column,
                             feature.type == Feature::Type::date ? ": days since 1970-01-01" : "");
    }
    reads += fmt::format("  raw[{}] = {};\n", i, value);
  }
  return fmt::format(
      "struct {0} {{\n{1}}};\n\n"
      "namespace detail {{\n"
      "inline void read([[maybe_unused]] const {0}& row, double* raw) {{\n{2}}}\n"
      "}}  // namespace detail\n\n",
      name, members, reads);
}

std::string array_type(const std::string& name, const Shape& shape, bool holds_ids) {
  return fmt::format("/// Of shape {}, in row-major order.\nusing {} = std::array<{}, {}>;\n\n", shape, name,
                     holds_ids ? "std::int64_t" : "double", shape.elements());
}

/// A type for predictions of this shape, and `detail::write`, which fills it by calling `run(values)`.
std::string output_type(const std::string& name, const Shape& shape, const Encoding& encoding) {
  std::string type, fill;
  if (encoding.classifies()) {
    type = fmt::format(
        "struct {} {{\n"
        "  std::size_t index = 0;  // of the likeliest class; in a sequence, at its last position\n"
        "  std::string_view label = {{}};\n"
        "  std::array<double, {}> probabilities = {{}};\n"
        "}};\n\n",
        name, shape.elements());
    fill = fmt::format(
        "  run(output.probabilities.data());\n"
        "  const double* const last = output.probabilities.data() + {};\n"
        "  output.index = static_cast<std::size_t>(std::max_element(last, last + {}) - last);\n"
        "  output.label = classes[output.index];\n",
        shape.elements() - shape.back(), shape.back());
  } else if (encoding.has_columns()) {
    std::set<std::string> taken;
    fill = fmt::format("  double values[{}];\n  run(values);\n", shape.elements());
    for (size_t i = 0; const std::string& column : encoding.output_names()) {
      const std::string member = new_identifier(column, taken);
      type += fmt::format("  double {} = 0;  // {}\n", member, text_literal(column));
      fill += fmt::format("  output.{} = values[{}];\n", member, i++);
    }
    type = fmt::format("struct {} {{\n{}}};\n\n", name, type);
  } else {
    type = array_type(name, shape, false), fill = "  run(output.data());\n";
  }
  return fmt::format(
      "{}namespace detail {{\n"
      "template <class Run>\n"
      "void write_{}({}& output, Run run) {{\n{}}}\n"
      "}}  // namespace detail\n\n",
      type, name, name, fill);
}

/// The statement that fills `output` through one of the functions.
std::string filling(std::string_view type, std::string_view function, std::string_view arguments) {
  return fmt::format(
      "  detail::write_{}(output, [&](double* values) {{ detail::xtape::runtime::{}({}, values, workspace); "
      "}});\n",
      type, function, arguments);
}

/// `predict`, with a Workspace and without. The second has a name of its own, so that `&predict` means one
/// function.
std::string predict_functions(const std::string& body) {
  return fmt::format(
      R"(/// Takes and gives raw units. Any number of threads may call it, each with its own workspace.
inline void predict_in(Workspace& workspace, const Input& input, Output& output) {{
{}}}

inline void predict(const Input& input, Output& output) {{
  detail::xtape::runtime::with_workspace([&](Workspace& workspace) {{ predict_in(workspace, input, output); }});
}}
)",
      body);
}

std::string step_functions(std::string_view members, std::string_view comment, std::string_view input,
                           std::string_view output, std::string_view body) {
  return fmt::format(
      R"(
/// What the model keeps of the steps so far. A new one starts a new sequence.
struct State {{
  std::int64_t position = 0;  // how many steps it has taken
{0}}};

/// {1}
inline bool step_in(Workspace& workspace, State& state, const {2}& input, {3}& output) {{
{4}  return true;
}}

inline bool step(State& state, const {2}& input, {3}& output) {{
  bool done = false;
  detail::xtape::runtime::with_workspace([&](Workspace& workspace) {{ done = step_in(workspace, state, input, output); }});
  return done;
}}
)",
      members, comment, input, output, body);
}

std::string table_functions(const Encoding& encoding) {
  return predict_functions(
      fmt::format("  double raw[{}];\n  detail::read(input, raw);\n", encoding.inputs.size()) +
      filling("Output", "run", "raw"));
}

/// A series' model was trained on whole windows, so its state is the last one.
std::string series_functions(const Encoding& encoding) {
  const int64_t window = encoding.input[1], width = std::ssize(encoding.inputs), size = window * width;
  const std::string whole = fmt::format(
      "  double raw[{}];\n  for (std::size_t i = 0; i < {}; ++i) detail::read(input[i], raw + i * {});\n",
      size, window, width);
  const std::string shift = fmt::format(
      "  std::copy(state.raw + {0}, state.raw + {1}, state.raw);\n  detail::read(input, state.raw + {2});\n"
      "  if (++state.position < {3}) return false;\n",
      width, size, size - width, window);
  return fmt::format("/// Oldest first.\nusing Input = std::array<Row, {}>;\n\n", window) +
         predict_functions(whole + filling("Output", "run", "raw")) +
         step_functions(fmt::format("  double raw[{}] = {{}};\n", size),
                        "Takes the next row. False, with the output as it was, until a window is full.",
                        "Row", "Output", shift + filling("Output", "run", "state.raw"));
}

std::string array_functions(Code& code, const Model& model) {
  std::string text = predict_functions(filling("Output", "run", "input.data()"));
  const std::optional<Steps> steps = add_steps(code, model);
  if (!steps) return text;
  const Encoding& encoding = model.encoding();
  const auto one_position = [](const Shape& shape) { return shape.with(0, 1).with(1, 1); };
  return text + fmt::format("\ninline constexpr std::int64_t max_steps = {};\n\n", steps->most) +
         array_type("StepInput", one_position(encoding.input), encoding.vocabulary > 0) +
         output_type("StepOutput", one_position(encoding.output), encoding) +
         step_functions(steps->members,
                        "Takes the next position. False, with nothing changed, after max_steps.", "StepInput",
                        "StepOutput",
                        "  if (state.position >= max_steps) return false;\n" +
                            filling("StepOutput", "step", "state, input.data()"));
}

}  // namespace

std::string add_interface(Code& code, const Model& model) {
  const Encoding& encoding = model.encoding();
  const bool is_series = encoding.kind == DataKind::series, has_columns = encoding.has_columns();
  std::string text = has_columns ? row_type(code, is_series ? "Row" : "Input", encoding.inputs)
                                 : array_type("Input", encoding.input.with(0, 1), encoding.vocabulary > 0);
  if (encoding.classifies())
    text += fmt::format("inline constexpr const auto& classes = detail::{};\n\n",
                        code.add_texts(encoding.classes));
  text += output_type("Output", encoding.output.with(0, 1), encoding);
  return text + (is_series     ? series_functions(encoding)
                 : has_columns ? table_functions(encoding)
                               : array_functions(code, model));
}

}  // namespace xtape::exporting
