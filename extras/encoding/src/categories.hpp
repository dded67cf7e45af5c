// Reading a whole column as categories.
#pragma once

#include <string>
#include <vector>

#include <xtape/detail/text.hpp>

#include "columns.hpp"

namespace xtape::data {

struct Categories {
  std::vector<std::string> labels;  // in order, each in its commonest spelling
  Values codes;                     // places in `labels`
  Matching matching = Matching::any_case;
  Notes notes;        // on each merge
  std::string doubt;  // if the column does not show whether its case counts: the error, should it be used
  bool doubts_na = false;  // whether NA is among the labels though it could as well mean missing
};
/// `is_declared` if the user has said that the column holds categories.
Categories read_categories(const Table& table, const Column& column, bool is_declared);
/// Throws the doubt, if there is one, and hands on the notes.
void accept(const Table& table, const Categories& categories, Notes& notes);

inline constexpr double unseen = -1;
/// Places in `known`, NaN or `unseen`. Notes the cells that are spelled otherwise than their category.
Values match_categories(const Column& column, const std::vector<std::string>& known, Matching matching,
                        Notes* notes = nullptr);

/// Spellings that differ in letter case alone, each with its count.
using CaseGroup = std::vector<std::pair<Key, int64_t>>;
/// Whether the column as a whole shows that its case means something, or is sloppy; or neither.
std::optional<Case> judge_case(const std::vector<CaseGroup>& groups, size_t values_in_column);

}  // namespace xtape::data
