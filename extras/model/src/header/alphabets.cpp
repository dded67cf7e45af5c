// The tables with which an exported header reads a cell as the library does, though it has no utf8proc.
#include <algorithm>

#include <fmt/format.h>
#include <set>

#include <xtape/detail/keys.hpp>
#include <xtape/detail/text.hpp>

#include "header.hpp"

namespace xtape::exporting {
namespace {

using data::Key, data::key_of, data::units_of;

std::string key_literal(const Key& key) {
  std::string literal;
  for (char32_t unit : key) literal += fmt::format("\\x{:X}", static_cast<uint32_t>(unit));
  return fmt::format("{{U\"{}\", {}}}", literal, key.size());
}

/// Every character that gives only `units`: their other cases and forms, and spaces of all kinds.
std::string letters_for(const std::set<char32_t>& units, Matching matching) {
  constexpr char32_t end_of_forms = 0x30000;  // past it, each character is only itself
  std::set<char32_t> characters(units.lower_bound(end_of_forms), units.upper_bound(0x10FFFF));
  for (char32_t character = 0; character < end_of_forms; ++character) {
    const bool is_surrogate = character >= 0xD800 && character < 0xE000;
    const auto is_used = [&](char32_t unit) {
      return units.contains(unit) || (unit & keys::outer_space) != 0;
    };
    if (!is_surrogate && std::ranges::all_of(units_of(character, matching), is_used))
      characters.insert(character);
  }
  std::string letters;
  for (size_t i = 0; char32_t character : characters) {  // UTF-8 sorts as its code points do
    const std::string text = utf8_of(character);
    letters += fmt::format("{}{{{{{}, {}}}, {}}},", i++ % 3 == 0 ? "\n    " : " ", text_literal(text),
                           text.size(), key_literal(units_of(character, matching)));
  }
  return letters;
}

}  // namespace

Alphabets add_alphabets(Code& code, const std::vector<Feature>& features) {
  std::map<Matching, std::set<char32_t>> used;
  for (const Feature& feature : features) {
    for (const std::string& category : feature.categories) {
      const Key key = key_of(category, feature.matching);
      used[feature.matching].insert(key.begin(), key.end());
    }
  }
  Alphabets alphabets;
  for (auto& [matching, units] : used) {
    for (char32_t ascii = ' '; ascii <= '~'; ++ascii)
      units.insert(ascii);  // for numbers, and words such as N/A
    alphabets[matching] = code.add_array("xtape::runtime::Letter", letters_for(units, matching));
  }
  return alphabets;
}

std::string add_categories(Code& code, const Feature& feature, const Alphabets& alphabets) {
  std::string listed;
  size_t longest = 0;
  for (const std::string& category : feature.categories) {
    const Key key = key_of(category, feature.matching);
    listed += fmt::format("\n    {},  // {}", key_literal(key), text_literal(category));
    longest = std::max(longest, key.size());
  }
  return fmt::format("xtape::runtime::Categories<{0}>{{{1}, {2}, {3}, std::end({3}), {4}}}",
                     longest + keys::spare_room, code.add_array("std::u32string_view", listed + "\n"),
                     feature.categories.size(), alphabets.at(feature.matching),
                     feature.matching == Matching::format_1);
}

}  // namespace xtape::exporting
