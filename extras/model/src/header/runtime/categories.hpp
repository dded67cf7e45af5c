#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <string_view>

#include "xtape/detail/keys.hpp"

// How an exported header reads a category. It carries this text, so this is plain C++17 that never allocates.
namespace xtape::runtime {

/// A character in UTF-8, and what it adds to a key.
struct Letter {
  std::string_view text;
  std::u32string_view units;
};

/// `Room` is enough for the longest key. A character that the alphabet lacks is in no category.
template <std::size_t Room>
struct Categories {
  const std::u32string_view* keys;
  std::size_t count;
  const Letter *alphabet, *alphabet_end;  // sorted
  bool format_1;

  std::u32string_view take_letter(std::string_view& text) const {
    const Letter* after = std::upper_bound(alphabet, alphabet_end, text,
                                           [](std::string_view a, const Letter& b) { return a < b.text; });
    const bool known = after != alphabet && text.substr(0, after[-1].text.size()) == after[-1].text;
    text.remove_prefix(known ? after[-1].text.size() : 1);
    return known ? after[-1].units : U"\x1FFFFF";
  }
};

/// The index of the category that `text` names: their count if it is none of them, and NaN if it is missing.
template <std::size_t Room>
double category_index(std::string_view text, const Categories<Room>& categories) {
  char32_t units[Room] = {};
  const auto take = [&](std::string_view& rest) { return categories.take_letter(rest); };
  const std::size_t size = keys::make_key(text, take, categories.format_1, units, Room);
  // A key that is cut short is longer than any other.
  const std::u32string_view key(units, std::min(size, Room)), *end = categories.keys + categories.count;
  const std::u32string_view* const found = std::find(categories.keys, end, key);
  if (found == end && keys::means_missing(key)) return std::numeric_limits<double>::quiet_NaN();
  return static_cast<double>(found - categories.keys);
}

}  // namespace xtape::runtime
