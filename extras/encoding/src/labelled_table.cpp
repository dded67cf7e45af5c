// Reading a table as a request or a model needs it, and its targets.
#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/detail/cells.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/files.hpp>

#include "features.hpp"
#include "kinds.hpp"
#include "scales.hpp"

namespace xtape::data {
namespace {

Table read_no_array(const std::filesystem::path& path, const TableOptions& options, const TableHints& hints) {
  if (is_array_file(path)) fail(ErrorCode::data, path.string(), "expected a table, and got an array file");
  return read_table(path, options, hints);
}

void ask_for(const Feature& feature, TableHints& hints) {
  hints.required.push_back(feature.name);
  if (feature.type == Feature::Type::category) hints.verbatim.push_back(feature.name);
}

TableHints hints_of(const Encoding& encoding, const TableOptions& options) {
  TableHints hints{.separator = encoding.separator, .decimal = encoding.decimal};
  for (const Feature& input : encoding.inputs) ask_for(input, hints);
  if (!encoding.time.name.empty()) ask_for(encoding.time, hints);
  if (!encoding.series.empty()) ask_for({.name = encoding.series, .type = Feature::Type::category}, hints);
  if (!encoding.group.empty()) hints.verbatim.push_back(encoding.group);
  std::vector<std::string> others = encoding.columns;
  for (const Feature& target : encoding.targets) std::erase(others, target.name);
  if (!encoding.had_header || options.header == 0) hints.layouts = {encoding.columns, others};
  return hints;
}

void ask_for_parts(const DataOptions& options, TableHints& hints) {
  if (!options.weight.empty()) ask_for({.name = options.weight}, hints);
  for (const std::string& name : {options.group, options.series})
    if (!name.empty()) ask_for({.name = name, .type = Feature::Type::category}, hints);
}

/// A model's groups and weights hold for a later table too, if it has their columns.
void choose_parts(const Table& table, const DataOptions& options, Encoding& encoding) {
  const auto choose = [&](const std::string& asked, std::string& name) {
    const Column* column = asked.empty() ? table.find(name) : &table.column(asked);
    name = column && !(asked.empty() && name.empty()) ? column->name : "";
  };
  choose(options.group, encoding.group), choose(options.weight, encoding.weight);
  choose(options.series, encoding.series);
}

TableHints hints_of(const Request& request) {
  const DataOptions& options = request.options;
  if (request.given != nullptr) {
    TableHints hints = hints_of(*request.given, options.table);
    for (const Feature& target : request.given->targets) ask_for(target, hints);
    if (request.given->rules == 1 && request.for_training) hints.totals = TableHints::Totals::format_1;
    ask_for_parts(options, hints);
    return hints;
  }
  TableHints hints{.verbatim = options.categorical};
  ask_for_parts(options, hints);
  for (const auto* names :
       {&options.targets, &options.ignore, &options.numeric, &options.categorical, &options.known}) {
    hints.required.insert(hints.required.end(), names->begin(), names->end());
  }
  if (options.classify.value_or(false))
    hints.verbatim.insert(hints.verbatim.end(), options.targets.begin(), options.targets.end());
  return hints;
}

void check_targets_agree(const Table& table, const DataOptions& options, const Encoding& given) {
  std::vector<std::string> names;
  names.reserve(given.targets.size());
  for (const Feature& target : given.targets) names.push_back(target.name);
  require(options.targets.empty() || table.columns_in(options.targets) == table.columns_in(names),
          option("targets"), "the model's targets are {}", shown(names));
}

Values read_labels(const Table& table, const Encoding& encoding, Notes* notes) {
  const Column& column = table.column(encoding.targets[0].name);
  const std::vector<std::string>& classes = encoding.classes;
  const bool are_numbers =
      std::ranges::all_of(classes, [](const std::string& label) { return read_cell(label).is_number(); });
  Values codes = match_categories(column, classes, encoding.targets[0].matching, notes);
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (codes[row] != unseen) continue;
    if (!are_numbers || !is_placeholder(column.text(row)))
      refuse_cell(table, column, row, "is an unseen label; the model's classes are " + shown(classes));
    codes[row] = NAN;
  }
  return codes;
}

Values read_weights(const Table& table, const Column& column) {
  Values weights = read_numbers(table, column);
  for (int64_t row = 0; row < table.rows(); ++row)
    if (!(weights[row] >= 0))
      refuse_cell(table, column, row, "is no weight: each row needs a number of 0 or more");
  const double most = std::ranges::max(weights);
  if (most == 0) fail(ErrorCode::data, table.source, "column {}: every weight is 0", shown(column.name));
  // Only their ratios count. One too small for a float would leave a batch with nothing to divide by.
  constexpr double least = 1e-30;
  for (double& weight : weights) weight = weight > least * most ? weight / most : 0;
  return weights;
}

void skip_wild_targets(const Table& table, const Column& column, Values& values, Notes& notes) {
  const Indices rows = remove_wild_targets(values);
  if (rows.empty()) return;
  notes.push_back(
      fmt::format("column {}: {} far beyond all others (the first is {} on line {}), taken as missing; "
                  "naming the column in {} keeps them",
                  shown(column.name), counted(std::ssize(rows), "target"), shown(column.written(rows[0])),
                  table.lines[rows[0]], option("numeric")));
}

}  // namespace

Table read_table_for(const Encoding& encoding, const std::filesystem::path& path, const TableOptions& options,
                     const std::vector<std::string>& keep) {
  TableHints hints = hints_of(encoding, options);
  hints.verbatim.insert(hints.verbatim.end(), keep.begin(), keep.end());
  hints.totals = TableHints::Totals::certain;
  return read_no_array(path, options, hints);
}

void check_twin_names(const Table& table, const Encoding& encoding, const std::vector<Feature>& features) {
  for (const Feature& feature : features) {
    const Column* found = table.find(feature.name);
    if (found == nullptr || found->name == feature.name || name_key(found->name) != name_key(feature.name))
      continue;
    if (std::ranges::count(encoding.columns, found->name) > 0)
      fail(ErrorCode::data, table.source, "no column is named {}; to the model, {} is another column",
           shown(feature.name), shown(found->name));
  }
}

LabelledTable read_labelled_table(const Request& request, Prepared& out) {
  const DataOptions& options = request.options;
  LabelledTable read{read_no_array(request.source.data, options.table, hints_of(request))};
  const Table& table = read.table;
  if (table.rows() == 0) fail(ErrorCode::data, table.source, "the table has a header but no rows");
  out.notes = table.notes;
  if (request.given != nullptr) {
    check_twin_names(table, *request.given, request.given->inputs);
    check_twin_names(table, *request.given, request.given->targets);
    check_targets_agree(table, options, *request.given);
    out.encoding = *request.given;
  } else {
    choose_targets(table, options, out.encoding, out.notes);
    out.encoding.seed = options.seed;
  }
  choose_parts(table, options, out.encoding);
  if (!out.encoding.weight.empty()) read.weights = read_weights(table, table.column(out.encoding.weight));
  if (out.encoding.classifies()) {
    read.targets = {read_labels(table, out.encoding, request.given != nullptr ? &out.notes : nullptr)};
    return read;
  }
  for (const Feature& target : out.encoding.targets) {
    const Column& column = table.column(target.name);
    Values& values = read.targets.emplace_back(read_numbers(table, column));
    if (request.for_training && out.encoding.rules > 1 &&
        !is_listed(column, table.columns_in(options.numeric)))
      skip_wild_targets(table, column, values, out.notes);
  }
  return read;
}

}  // namespace xtape::data
