// Whether yes and Yes are one value, as they are, and hid and hId, as they are not.
#include <algorithm>
#include <map>

#include "categories.hpp"

namespace xtape::data {
namespace {

enum class Evidence { none, sloppy, meaningful, either };

/// Nobody types hId or mW by accident.
bool has_inner_capital(const Key& key) {
  return std::adjacent_find(key.begin(), key.end(),
                            [](char32_t a, char32_t b) { return is_lower(a) && is_upper(b); }) != key.end();
}

std::string plain_letters(const Key& key) {
  std::string letters;
  for (char32_t unit : key) {
    if (is_lower(unit) || is_upper(unit)) letters += utf8_of(unit);
  }
  return plain_spelling(letters);
}

/// Short, and yet words: the answers on a form.
bool is_short_answer(const Key& key) {
  constexpr std::string_view answers[] = {"y", "n", "m", "f", "t", "no", "ok", "on", "up"};
  return key.size() <= 2 && std::ranges::count(answers, plain_letters(key)) > 0;
}

Evidence weigh(CaseGroup group, size_t values_in_column) {
  constexpr int64_t slip = 20, common = 5;  // a spelling in under one of 20 cells, and in at least one of 5
  constexpr size_t most_answers = 3;
  int64_t total = 0, commonest = 0;
  for (const auto& [key, count] : group) total += count, commonest = std::max(commonest, count);
  const Key first = group[0].first;
  const auto letters =
      std::ranges::count_if(first, [](char32_t unit) { return is_lower(unit) || is_upper(unit); });
  const std::string plain = plain_letters(first);
  // One letter is a code, and so is a pair such as the genotype Aa. If nothing else varies, it is no slip.
  const bool is_code =
      letters == 1 || (letters == 2 && plain.substr(0, plain.size() / 2) == plain.substr(plain.size() / 2));
  if (is_short_answer(first) && values_in_column <= most_answers) return Evidence::sloppy;
  if (letters <= 2 && values_in_column == 1) return Evidence::meaningful;

  std::erase_if(group, [&](const auto& spelling) { return spelling.second * slip < total; });
  if (group.size() < 2) return Evidence::none;
  const auto odd =
      std::ranges::count_if(group, [](const auto& spelling) { return has_inner_capital(spelling.first); });
  if (is_code) return (total - commonest) * common >= total ? Evidence::meaningful : Evidence::either;
  if (std::ssize(group) - odd < 2) return Evidence::meaningful;
  return letters == 2 || odd > 1 ? Evidence::either : Evidence::sloppy;  // one odd spelling: iPhone
}

}  // namespace

std::optional<Case> judge_case(const std::vector<CaseGroup>& groups, size_t values_in_column) {
  constexpr int64_t clear_majority = 4;
  std::map<Evidence, int64_t> votes;
  for (const CaseGroup& group : groups) ++votes[weigh(group, values_in_column)];
  const int64_t sloppy = votes[Evidence::sloppy], meaningful = votes[Evidence::meaningful];
  if (sloppy + meaningful == 0)
    return votes[Evidence::either] == 0 ? std::optional(Case::ignore) : std::nullopt;
  if (sloppy >= clear_majority * meaningful) return Case::ignore;
  if (meaningful >= clear_majority * sloppy) return Case::match;
  return {};
}

}  // namespace xtape::data
