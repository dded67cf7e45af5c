#pragma once

#include <string>
#include <string_view>

namespace xtape {

struct CodePoint {
  char32_t value = 0;
  size_t size = 0;  // in bytes; 0 if they are not UTF-8
};

/// `text` must not be empty.
CodePoint first_code_point(std::string_view text);
std::string utf8_of(char32_t value);

}  // namespace xtape
