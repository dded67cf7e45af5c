#include "categories.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>
#include <unordered_map>

#include <fmt/ranges.h>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/keys.hpp>
#include <xtape/detail/text.hpp>

namespace xtape::data {
namespace {

constexpr size_t most_reported = 20;

struct Spelling {
  std::string text;
  int64_t first_row = 0, count = 0;
  double code = NAN;  // its category
  Key exact = {}, any_case = {};
};

/// Each distinct spelling in a column, the empty one too, and which of them each row has.
struct Spellings {
  std::vector<Spelling> all;
  Values of_row;

  explicit Spellings(const Column& column);
  Values codes() && {
    for (double& place : of_row) place = all[static_cast<size_t>(place)].code;
    return std::move(of_row);
  }
};

Spellings::Spellings(const Column& column) : of_row(column.forms.size()) {
  constexpr size_t unmet = SIZE_MAX;
  std::vector<size_t> of_word(column.words.size(), unmet), of_kept(column.spellings.size(), unmet);
  std::map<Form, std::unordered_map<double, size_t>> of_value;
  auto kept = column.spelled_rows.begin();
  for (int64_t row = 0; row < std::ssize(of_row); ++row) {
    const bool is_kept = kept != column.spelled_rows.end() && kept->row == row;
    size_t& place = column.is_word(row) ? of_word[column.word_index(row)]
                    : is_kept
                        ? of_kept[kept++->spelling]
                        : of_value[column.forms[row]].try_emplace(column.values[row], unmet).first->second;
    if (place == unmet) place = all.size(), all.push_back({column.written(row), row});
    ++all[place].count, of_row[row] = static_cast<double>(place);
  }
}

using Group = std::span<Spelling* const>;

/// The runs of `sorted` that have one key.
std::vector<Group> group_by(Group sorted, Key Spelling::*key) {
  std::vector<Group> groups;
  for (size_t first = 0, end = 1; end <= sorted.size(); ++end) {
    if (end < sorted.size() && sorted[end]->*key == sorted[first]->*key) continue;
    groups.push_back(sorted.subspan(first, end - first));
    first = end;
  }
  return groups;
}

int64_t cells_in(Group group) {
  int64_t cells = 0;
  for (const Spelling* spelling : group) cells += spelling->count;
  return cells;
}

/// "yes" (40), "Yes" (3)
std::string with_counts(Group group) {
  std::vector<std::string> parts;
  for (const Spelling* spelling : group.first(std::min(group.size(), most_reported)))
    parts.push_back(fmt::format("{} ({})", shown(spelling->text), spelling->count));
  return fmt::format("{}{}", fmt::join(parts, ", "), group.size() > most_reported ? " and more" : "");
}

enum class Na { missing, value, either };

/// NA is North America among EU and SA, and Na is sodium among Cl and Mg. Among APAC and EMEA, who knows.
Na judge_na(Group na, Group values, int64_t rows, bool is_declared) {
  constexpr int64_t common = 10;  // in one of so many rows
  if (na.empty() || values.empty()) return Na::missing;
  const Key& written = std::ranges::max(na, {}, &Spelling::count)->exact;
  const auto most_cells = [&](auto test) {
    int64_t fitting = 0;
    for (const Spelling* value : values) fitting += test(value->exact) ? value->count : -value->count;
    return fitting > 0;
  };
  const auto is_alike = [&](const Key& key) {
    const auto same_case = [](char32_t a, char32_t b) { return is_upper(a) ? is_upper(b) : is_lower(b); };
    return key != U"NO" && key != U"No" && key != U"no" && std::ranges::equal(written, key, same_case);
  };
  const auto is_capitals = [](const Key& key) {
    return key.size() > 1 && std::ranges::all_of(key, is_upper);
  };
  const auto has_letters = [](const Key& key) {
    return std::ranges::any_of(key, is_upper) || std::ranges::any_of(key, is_lower);
  };
  if (most_cells(is_alike) || (is_declared && most_cells(has_letters))) return Na::value;
  return cells_in(na) * common >= rows && most_cells(is_capitals) ? Na::either : Na::missing;
}

/// Sets `matching`, and reports why.
void settle_case(const Table& table, const Column& column, Group sorted, Categories& categories) {
  std::vector<CaseGroup> groups;
  Group example;
  const std::vector<Group> in_any_case = group_by(sorted, &Spelling::any_case);
  for (Group group : in_any_case) {
    if (group.front()->exact == group.back()->exact) continue;
    CaseGroup& counts = groups.emplace_back();
    for (Group same : group_by(group, &Spelling::exact)) counts.emplace_back(same[0]->exact, cells_in(same));
    if (cells_in(group) > cells_in(example)) example = group;
  }
  const std::optional<Case> verdict =
      table.options.letter_case ? table.options.letter_case : judge_case(groups, in_any_case.size());
  if (verdict == Case::match) categories.matching = Matching::exact_case;
  if (!verdict) {
    categories.doubt = fmt::format(
        "column {}: {} may be one value or several; give {} to merge them, or {} to keep them apart",
        shown(column.name), with_counts(example), option("letter_case", "ignore"),
        option("letter_case", "match"));
  } else if (verdict == Case::match && !table.options.letter_case) {
    categories.notes.push_back(
        fmt::format("column {}: letter case tells its values apart, such as {}; {} merges them",
                    shown(column.name), with_counts(example), option("letter_case", "ignore")));
  }
}

void note_merges(const Column& column, const std::vector<Group>& groups, Notes& notes) {
  size_t merges = 0;
  for (Group group : groups) {
    if (group.size() == 1 || ++merges > most_reported) continue;
    const bool by_case = group.front()->exact != group.back()->exact;
    notes.push_back(
        fmt::format("column {}: merged {}{}", shown(column.name), with_counts(group),
                    by_case ? fmt::format("; {} keeps them apart", option("letter_case", "match")) : ""));
  }
  if (merges > most_reported)
    notes.push_back(fmt::format("column {}: merged the spellings of {} more values", shown(column.name),
                                merges - most_reported));
}

double number_in(const std::string& text) {
  const Cell cell = read_cell(text);
  return cell.is_number() ? cell.value : HUGE_VAL;
}

}  // namespace

Categories read_categories(const Table& table, const Column& column, bool is_declared) {
  Spellings spellings(column);
  std::vector<Spelling*> values, na;
  for (Spelling& spelling : spellings.all) {
    spelling.exact = key_of(spelling.text, Matching::exact_case);
    spelling.any_case = key_of(spelling.text, Matching::any_case);
    if (spelling.any_case == U"na") na.push_back(&spelling);
    if (!keys::means_missing<char32_t>(spelling.any_case)) values.push_back(&spelling);
  }
  Categories categories;
  if (const Na verdict = judge_na(na, values, table.rows(), is_declared); verdict != Na::missing) {
    values.insert(values.end(), na.begin(), na.end());
    categories.doubts_na = verdict == Na::either;
    categories.notes.push_back(fmt::format(
        "column {}: {} is taken as a value like its others; empty those cells if they are missing",
        shown(column.name), with_counts(na)));
  }
  std::ranges::sort(values, {}, [](const Spelling* s) { return std::tie(s->any_case, s->exact, s->text); });
  settle_case(table, column, values, categories);
  const std::vector<Group> groups =
      group_by(values, categories.matching == Matching::any_case ? &Spelling::any_case : &Spelling::exact);
  note_merges(column, groups, categories.notes);

  const auto label = [&](size_t group) -> const std::string& {
    return std::ranges::max(groups[group], {}, &Spelling::count)->text;
  };
  std::vector<std::pair<double, size_t>> order;  // numbers by size, and then words
  order.reserve(groups.size());
  for (size_t group = 0; group < groups.size(); ++group) order.emplace_back(number_in(label(group)), group);
  std::ranges::sort(order);
  for (const auto& [number, group] : order) {
    for (Spelling* spelling : groups[group]) spelling->code = static_cast<double>(categories.labels.size());
    categories.labels.push_back(label(group));
  }
  categories.codes = std::move(spellings).codes();
  return categories;
}

void accept(const Table& table, const Categories& categories, Notes& notes) {
  if (!categories.doubt.empty()) fail(ErrorCode::data, table.source, "{}", categories.doubt);
  notes.insert(notes.end(), categories.notes.begin(), categories.notes.end());
}

Values match_categories(const Column& column, const std::vector<std::string>& known, Matching matching,
                        Notes* notes) {
  std::unordered_map<Key, size_t> places;
  for (size_t i = 0; i < known.size(); ++i) places.emplace(key_of(known[i], matching), i);
  Spellings spellings(column);
  std::vector<Spelling*> respelled;
  for (Spelling& spelling : spellings.all) {
    const Key key = key_of(spelling.text, matching);
    auto place = places.find(key);
    if (place == places.end() && matching == Matching::format_1 && column.is_number(spelling.first_row))
      place = places.find(key_of(column.text(spelling.first_row), matching));  // $12 was 12 too
    if (place == places.end()) {
      spelling.code = keys::means_missing<char32_t>(key) ? NAN : unseen;
      continue;
    }
    spelling.code = static_cast<double>(place->second);
    if (spelling.text != known[place->second]) respelled.push_back(&spelling);
  }
  if (notes != nullptr && !respelled.empty()) {
    notes->push_back(fmt::format("column {}: took {} for the model's spelling, such as {}",
                                 shown(column.name), with_counts(respelled),
                                 shown(known[static_cast<size_t>(respelled[0]->code)])));
  }
  return std::move(spellings).codes();
}

}  // namespace xtape::data
