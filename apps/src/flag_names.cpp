// The data libraries' options, as the flags that set them.
#include <algorithm>

#include <fmt/format.h>

#include "call.hpp"

namespace xtape::cli {

std::string spell_as_flag(std::string_view option, std::string_view value) {
  constexpr std::pair<std::string_view, std::string_view> renamed[] = {
      {"targets", "target"}, {"classify", "loss"}, {"letter_case", "case"}, {"name_space", "namespace"}};
  if (option == "classify" && value == "true") value = "cross_entropy";
  if (option == "header" && value == "0") value = "none";
  std::string flag(option);
  for (const auto& [member, name] : renamed) {
    if (member == option) flag = name;
  }
  std::ranges::replace_if(
      flag, [](char c) { return c == '_' || c == '.'; }, '-');
  return fmt::format("--{}{}{}", flag, value.empty() ? "" : " ", value);
}

}  // namespace xtape::cli
