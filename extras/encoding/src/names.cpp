#include <algorithm>

#include <xtape/detail/text.hpp>

#include "columns.hpp"

namespace xtape::data {
namespace {

bool is_among(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

}  // namespace

std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  char before = ' ';
  const auto is_gap = [](char c) { return std::string_view(" _-.:#()").find(c) != std::string_view::npos; };
  for (char c : name) {
    const bool capital_follows = c >= 'A' && c <= 'Z' && before >= 'a' && before <= 'z';
    if (!is_gap(c) && (is_gap(before) || capital_follows)) words.emplace_back();
    if (!is_gap(c)) words.back() += c;
    before = c;
  }
  for (std::string& word : words) word = plain_spelling(word);
  return words;
}

bool is_named_as_id(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  const auto says_id = [](const std::string& word) { return is_among(word, {"id", "uuid", "guid"}); };
  return !words.empty() && (says_id(words.front()) || says_id(words.back()) || words.front() == "unnamed");
}

bool is_named_as_time(std::string_view name) {
  return std::ranges::any_of(words_of_name(name), [](const std::string& word) {
    return is_among(word, {"time", "timestamp", "date", "year", "quarter", "month", "week", "day", "hour",
                           "period", "step", "t"});
  });
}

bool is_named_as_date(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  if (words.size() == 1 && is_among(words[0], {"day", "week", "month", "period", "timestamp", "when"}))
    return true;
  return std::ranges::any_of(words, [](const std::string& word) {
    return is_among(word, {"date", "datetime", "datum", "fecha"});
  });
}

}  // namespace xtape::data
