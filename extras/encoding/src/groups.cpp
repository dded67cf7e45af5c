#include "groups.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include <xtape/files.hpp>

#include "categories.hpp"

namespace xtape::data {
namespace {

using Keyed = std::vector<std::pair<uint64_t, int64_t>>;  // key and row
using Run = std::span<const Keyed::value_type>;

Keyed sorted_by_key(const Indices& rows, const GroupKeys& keys) {
  Keyed keyed;
  keyed.reserve(rows.size());
  for (const int64_t row : rows) keyed.emplace_back(keys[row], row);
  std::ranges::sort(keyed);
  return keyed;
}

template <class Visit>
void for_each_group(const Keyed& keyed, Visit visit) {
  for (auto first = keyed.begin(), end = first; first != keyed.end(); first = end) {
    end = std::find_if(first, keyed.end(), [&](const auto& other) { return other.first != first->first; });
    visit(Run(first, end));
  }
}

/// For each run, how many rows would hold its inputs if the columns were shuffled one by one.
Values expected_by_chance(const Table& table, const Encoding& encoding, const std::vector<Run>& runs) {
  const auto rows = static_cast<double>(table.rows());
  Values expected(runs.size(), rows);
  for (const Feature& feature : encoding.inputs) {
    Notes unused;
    Values values = read_feature(table, feature, unused);
    std::ranges::replace_if(
        values, [](double value) { return std::isnan(value); }, HUGE_VAL);
    std::unordered_map<double, double> counts;
    for (const Run& run : runs) counts[values[run[0].second]] = 0;
    for (const double value : values)
      if (const auto found = counts.find(value); found != counts.end()) ++found->second;
    for (size_t i = 0; i < runs.size(); ++i) expected[i] *= counts[values[runs[i][0].second]] / rows;
  }
  return expected;
}

}  // namespace

GroupKeys keys_of_groups(const Table& table, const Encoding& encoding, Notes& notes) {
  const Categories groups = read_categories(table, table.column(encoding.group), true);
  accept(table, groups, notes);
  GroupKeys keys(table.rows());
  for (int64_t row = 0; row < table.rows(); ++row) {
    const double code = groups.codes[row];
    const uint64_t name =
        std::isnan(code) ? ~row : checksum_of(std::as_bytes(std::span(groups.labels[code])));
    keys[row] = mixed(mixed(0, encoding.seed), name);
  }
  return keys;
}

Copies find_copies(const LabelledTable& read, const Encoding& encoding, const EncodedRows& encoded,
                   const Indices& rows) {
  // Fewer distinct rows are the levels of an experiment, which new rows will repeat too.
  constexpr int64_t least_distinct = 30;
  constexpr double unlikely = 0.25;  // of rows that chance would give the same inputs
  Copies copies{GroupKeys(read.table.rows())};
  for (const int64_t row : rows) copies.keys[row] = mixed(encoded.key_of(row), mixed(0, encoding.seed));
  const Keyed keyed = sorted_by_key(rows, copies.keys);
  std::vector<Run> runs;
  int64_t distinct = 0;
  for_each_group(keyed, [&](Run run) {
    ++distinct;
    if (run.size() > 1) runs.push_back(run);
  });
  if (runs.empty()) return copies;

  const Values expected = expected_by_chance(read.table, encoding, runs);
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto has_one_value = [run = runs[i]](const Values& target) {
      return std::ranges::all_of(
          run, [&](const auto& each) { return target[each.second] == target[run[0].second]; });
    };
    if (distinct >= least_distinct && expected[i] < unlikely &&
        std::ranges::all_of(read.targets, has_one_value)) {
      copies.count += std::ssize(runs[i]) - 1;
      continue;
    }
    for (uint64_t place = 0; const auto& [key, row] : runs[i]) copies.keys[row] = mixed(key, place++);
  }
  return copies;
}

Split split_groups(const Indices& rows, const GroupKeys& keys, double fraction) {
  const int64_t wanted = valid_count(std::ssize(rows), fraction);
  Split split;
  for_each_group(sorted_by_key(rows, keys), [&](Run group) {
    const bool is_held = std::ssize(split.valid) < wanted && split.valid.size() + group.size() < rows.size();
    for (const auto& [key, row] : group) (is_held ? split.valid : split.train).push_back(row);
  });
  std::ranges::sort(split.train), std::ranges::sort(split.valid);
  return split;
}

Tensor number_groups(const Split& split, const GroupKeys& keys) {
  // Among more groups than this, keys alone make folds of about one size. Fewer are dealt out in turn.
  constexpr size_t few = 200;
  Tensor all = zeros({keys.size()}, DType::int64);
  int64_t* numbers = all.mutable_data<int64_t>();
  for (const Indices* rows : {&split.train, &split.valid}) {
    std::map<uint64_t, int64_t> turns;
    for (size_t i = 0; i < rows->size() && turns.size() <= few; ++i) turns[keys[(*rows)[i]]];
    for (int64_t turn = 0; auto& [key, place] : turns) place = turn++;
    for (const int64_t row : *rows)
      numbers[row] = turns.size() <= few ? turns[keys[row]] : static_cast<int64_t>(keys[row] >> 1);
  }
  return all;
}

}  // namespace xtape::data
