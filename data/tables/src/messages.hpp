// The pieces of errors and notes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace xtape::data {

/// In quotes, short and on one line.
std::string shown(std::string_view text);
/// The first few, each as `shown`.
std::string shown(const std::vector<std::string>& texts);
/// "1 row", "2 rows".
std::string counted(int64_t count, std::string_view noun);
/// An option, by its member's name, as the user knows it: see OptionSpelling.
std::string option(std::string_view name, std::string_view value = {});

}  // namespace xtape::data
