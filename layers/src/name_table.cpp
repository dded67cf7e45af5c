#include <xtape/detail/name_table.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

#include <xtape/check.hpp>

namespace xtape::detail {
namespace {

char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// Levenshtein's, ignoring letter case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (lower_case(c) != lower_case(b[j - 1]));
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string unknown(std::string_view kind, std::string_view name, const std::vector<std::string>& known) {
  std::string advice = known.empty() ? "there are none" : "the choices are " + listed(known);
  size_t nearest = name.size() / 2 + 1;
  for (const std::string& candidate : known) {
    const size_t distance = edit_distance(name, candidate);
    if (distance >= nearest) continue;
    nearest = distance;
    advice = fmt::format("did you mean \"{}\"?", candidate);
  }
  return fmt::format("unknown {} \"{}\"; {}", kind, name, advice);
}

std::string listed(const std::vector<std::string>& names) {
  constexpr size_t most = 1000;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i) text += (i ? ", " : "") + names[i];
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

}  // namespace xtape::detail
