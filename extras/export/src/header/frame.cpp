// The frame of an exported header, around its constants, its functions and its interface.
#include <algorithm>
#include <set>

#include <xtape/check.hpp>
#include <xtape/detail/header_code.hpp>

#include "runtime_sources.hpp"

namespace xtape::exporting {
namespace {

/// Well within a thread's stack, on any common system.
constexpr int64_t most_bytes_on_stack = 256 << 10;

/// Declares Workspace, and `with_workspace(use)` for the calls that are given none.
std::string workspace_text(const Code& code) {
  std::string members;
  int64_t bytes = 0;
  for (const auto& [dtype, count] : code.workspace) {
    members += fmt::format("  alignas(64) {} {}[{}];\n", type_name(dtype), workspace_member(dtype), count);
    bytes += count * size_of(dtype);
  }
  const char* const on_stack = "  Workspace workspace;\n  use(workspace);\n";
  const char* const shared =
      "  // It is too large for a stack, so the calls take turns with one.\n"
      "  static Workspace workspace;\n"
      "  static std::atomic_flag is_taken = ATOMIC_FLAG_INIT;\n"
      "  while (is_taken.test_and_set(std::memory_order_acquire)) continue;\n"
      "  use(workspace);\n"
      "  is_taken.clear(std::memory_order_release);\n";
  return fmt::format(
      "struct Workspace {{\n{}}};\n\ntemplate <class Use>\nvoid with_workspace(Use use) {{\n{}}}\n", members,
      bytes <= most_bytes_on_stack ? on_stack : shared);
}

/// The embedded sources go inside the model's namespace, so that two models can meet in one program.
std::pair<std::string, std::string> split_off_includes(std::string_view sources) {
  std::set<std::string_view> distinct = {"#include <array>\n", "#include <atomic>\n"};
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

}  // namespace

std::string header_text(const Code& code, std::string_view name_space, std::string_view interface) {
  std::string guard = fmt::format("XTAPE_MODEL_{}", name_space);
  std::replace(guard.begin(), guard.end(), ':', '0');
  const auto [includes, sources] = split_off_includes(code.sources + runtime_sources);
  return fmt::format(
      R"(// A model, as written by `xtape export`. Input, Output and predict are at the end of this file.
#ifndef {guard}
#define {guard}

{includes}
namespace {name} {{
namespace detail {{
{sources}
{constants}
namespace xtape::runtime {{

{workspace}
{functions}
}}  // namespace xtape::runtime

inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();
}}  // namespace detail

using detail::missing;

/// Room for the values on the way. A call that is given none finds its own.
using Workspace = detail::xtape::runtime::Workspace;

{interface}
}}  // namespace {name}

#endif
)",
      fmt::arg("guard", guard), fmt::arg("includes", includes), fmt::arg("name", name_space),
      fmt::arg("sources", sources), fmt::arg("constants", code.constants),
      fmt::arg("workspace", workspace_text(code)), fmt::arg("functions", code.functions),
      fmt::arg("interface", interface));
}

}  // namespace xtape::exporting
