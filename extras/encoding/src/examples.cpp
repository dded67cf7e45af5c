#include <xtape/examples.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <xtape/check.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

#include "kinds.hpp"

namespace xtape {
namespace data {
namespace {

DataKind kind_asked(const DataSource& source, const DataOptions& options) {
  const bool table = !options.targets.empty(),
             arrays = !source.labels.empty() || source.data.empty() || source.images;
  require(options.window >= 0 && options.context >= 0 && options.horizon >= 1, "prepare",
          "{}, {} and {} must be positive", option("window"), option("horizon"), option("context"));
  require(options.window == 0 || table, option("window"), "needs {}", option("targets"));
  require(table || (options.group.empty() && options.weight.empty()), "prepare",
          "{} and {} need a table's {}", option("group"), option("weight"), option("targets"));
  require(options.window > 0 || (options.series.empty() && options.known.empty()), "prepare",
          "{} and {} need {}", option("series"), option("known"), option("window"));
  require(options.horizon == 1 || options.window > 0, option("horizon"), "needs {}", option("window"));
  require(table + arrays + (options.context > 0) == 1, "prepare",
          "give one of {} for a table, {} for arrays and {} for text", option("targets"), option("labels"),
          option("context"));
  if (table) return options.window > 0 ? DataKind::series : DataKind::table;
  return arrays ? DataKind::arrays : DataKind::text;
}

/// A model's encoding settles everything; an option that says otherwise must not be silently dropped.
void check_agrees(const DataOptions& options, const Encoding& given) {
  const bool names_columns = !(options.targets.empty() && options.group.empty() && options.weight.empty());
  require(!names_columns || given.has_columns(), option("targets"), "the model is not of a table");
  require(options.series.empty() || given.kind == DataKind::series, option("series"),
          "the model is not of a series");
  for (const std::string& name : options.known) {
    require(std::ranges::count(given.inputs, name, &Feature::name) != 1, option("known"),
            "the model was trained without the future of {}", shown(name));
  }
  const auto length = [&](DataKind kind) { return given.kind == kind ? given.input[1] : 0; };
  require(options.window == 0 || options.window == length(DataKind::series), option("window"),
          "the model's is {}", length(DataKind::series));
  require(options.horizon == 1 || options.horizon == given.horizon, option("horizon"), "the model's is {}",
          given.horizon);
  require(options.context == 0 || options.context == length(DataKind::text), option("context"),
          "the model's is {}", length(DataKind::text));
  require(options.classify.value_or(given.classifies()) == given.classifies(), option("classify"),
          "the model is for {}", given.classifies() ? "classes" : "regression");
}

Prepared prepare_kind(DataKind kind, const Request& request) {
  require(request.options.dtype != DType::int64, "prepare", "expected float32 or float64, got int64");
  if (kind == DataKind::arrays) return prepare_arrays(request);
  require(request.source.labels.empty() && request.source.lengths.empty(), "prepare",
          "{} and {} go with arrays only", option("labels"), option("lengths"));
  if (kind == DataKind::text) return prepare_text(request);
  return kind == DataKind::table ? prepare_table(request) : prepare_series(request);
}

}  // namespace

Tensor take_rows(const Tensor& tensor, Dataset::Rows rows) {
  return index_select(tensor, 0, Tensor(rows, {rows.size()}));
}

}  // namespace data

Prepared prepare(const DataSource& source, const DataOptions& options, const Encoding* given) {
  require(options.valid_fraction >= 0 && options.valid_fraction < 1, data::option("valid_fraction"),
          "expected at least 0 and less than 1, got {}", options.valid_fraction);
  if (given != nullptr) data::check_agrees(options, *given);
  const DataKind kind = given != nullptr ? given->kind : data::kind_asked(source, options);
  Prepared prepared =
      data::prepare_kind(kind, {source, options, given, options.valid ? 0 : options.valid_fraction, true});
  if (options.valid) {
    Notes notes;
    prepared.valid = read_examples(*options.valid, prepared.encoding, options, notes);
    for (const std::string& note : notes) prepared.notes.push_back("in validation, " + note);
  }
  return prepared;
}

Dataset read_examples(const DataSource& source, const Encoding& encoding, const DataOptions& options,
                      Notes& notes) {
  const DataOptions used{.table = options.table, .dtype = options.dtype};
  Prepared prepared = data::prepare_kind(encoding.kind, {source, used, &encoding, 0, false});
  notes.insert(notes.end(), prepared.notes.begin(), prepared.notes.end());
  return std::move(prepared.train);
}

}  // namespace xtape
