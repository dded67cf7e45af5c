#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xtape::detail {

/// `unknown layer "lniear"; did you mean "linear"?`, or the choices if none is near.
std::string unknown(std::string_view kind, std::string_view name, const std::vector<std::string>& known);

/// "a, b, c", cut short if there are very many.
std::string listed(const std::vector<std::string>& names);

}  // namespace xtape::detail
