// A table's rows as examples.
#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

#include "encoded_rows.hpp"
#include "features.hpp"
#include "kinds.hpp"
#include "unicode.hpp"

namespace xtape::data {
namespace {

Values read_labels(const Table& table, const Column& column, const std::vector<std::string>& classes) {
  Values codes = match_categories(column, classes);
  if (const auto stray = std::find(codes.begin(), codes.end(), unseen); stray != codes.end()) {
    refuse_cell(table, column, stray - codes.begin(),
                "is an unseen label; the model's classes are " + shown(classes));
  }
  return codes;
}

Indices rows_with_targets(const Table& table, const std::vector<Values>& targets, Notes& notes) {
  Indices rows = count_up(0, table.rows());
  for (const Values& values : targets)
    std::erase_if(rows, [&](int64_t row) { return std::isnan(values[row]); });
  if (rows.empty()) fail(ErrorCode::data, table.source, "no row has a target");
  if (const int64_t skipped = table.rows() - std::ssize(rows); skipped > 0) {
    notes.push_back(fmt::format("skipped {} with no target", counted(skipped, "row")));
  }
  return rows;
}

void refuse_array(const std::filesystem::path& path) {
  if (is_array_file(path)) fail(ErrorCode::data, path.string(), "expected a table, and got an array file");
}

}  // namespace

Table read_table_for(const Encoding& encoding, const std::filesystem::path& path, const TableOptions& options,
                     bool with_targets, const std::vector<std::string>& keep) {
  refuse_array(path);
  TableHints hints{.verbatim = keep, .separator = encoding.separator, .decimal = encoding.decimal};
  for (const Feature& input : encoding.inputs) hints.required.push_back(input.name);
  if (!encoding.time.name.empty()) hints.required.push_back(encoding.time.name);
  std::vector<std::string> others = encoding.columns;
  for (const Feature& target : encoding.targets) {
    std::erase(others, target.name);
    if (with_targets) hints.required.push_back(target.name);
    if (with_targets && encoding.classifies()) hints.verbatim.push_back(target.name);
  }
  if (!encoding.had_header || options.header == 0) hints.layouts = {encoding.columns, others};
  return read_table(path, options, hints);
}

Table read_requested_table(const Request& request, Notes& notes) {
  const DataOptions& options = request.options;
  const std::filesystem::path& path = request.source.data;
  refuse_array(path);
  TableHints hints;
  for (const auto* names : {&options.targets, &options.ignore, &options.numeric, &options.categorical}) {
    hints.required.insert(hints.required.end(), names->begin(), names->end());
  }
  if (options.classify.value_or(false)) hints.verbatim = options.targets;
  Table table = request.given != nullptr ? read_table_for(*request.given, path, options.table, true)
                                         : read_table(path, options.table, hints);
  if (table.rows() == 0) fail(ErrorCode::data, table.source, "the table has a header but no rows");
  notes = table.notes;
  return table;
}

std::vector<Values> read_targets(const Table& table, const DataOptions& options, const Encoding* encoding) {
  std::vector<Values> targets;
  if (encoding != nullptr) {
    for (const Feature& target : encoding->targets) {
      const Column& column = table.column(target.name);
      targets.push_back(encoding->classifies() ? read_labels(table, column, encoding->classes)
                                               : read_numbers(table, column));
    }
    return targets;
  }
  for (const std::string& name : options.targets) {
    const Column& column = table.column(name);
    targets.push_back(holds_classes(column, options) ? read_categories(column).codes
                                                     : read_numbers(table, column));
  }
  return targets;
}

Tensor encode_targets(const std::vector<Values>& targets, const Encoding& encoding, DType dtype) {
  const size_t rows = targets[0].size(), width = targets.size();
  const Tensor encoded = empty({rows, width}, DType::float64);
  double* out = encoded.mutable_data<double>();
  for (size_t r = 0; r < rows; ++r) {
    for (size_t t = 0; t < width; ++t) {
      *out++ = std::isnan(targets[t][r])
                   ? 0
                   : (targets[t][r] - encoding.targets[t].mean) / encoding.targets[t].scale;
    }
  }
  return encoding.classifies() ? reshape(encoded, {rows}).to(DType::int64) : encoded.to(dtype);
}

Prepared prepare_table(const Request& request) {
  const DataOptions& options = request.options;
  Prepared out;
  Encoding& encoding = out.encoding;
  const Table table = read_requested_table(request, out.notes);
  const std::vector<Values> targets = read_targets(table, options, request.given);
  const bool classifies = request.given != nullptr ? request.given->classifies()
                                                   : holds_classes(table.column(options.targets[0]), options);
  Split split = split_rows(rows_with_targets(table, targets, out.notes), targets[0], classifies, request);
  if (request.given != nullptr) {
    encoding = *request.given;
  } else {
    encoding.kind = DataKind::table;
    fit_targets(table, options, split.train, encoding, out.notes);
    fit_inputs(table, options, split.train, encoding, out.notes);
    encoding.input = {-1, input_offsets(encoding.inputs).back()};
    encoding.output = {-1, classifies ? encoding.classes.size() : targets.size()};
  }

  const Dataset inputs = table_queries(table, encoding, options.dtype, out.notes).inputs;
  const Tensor y = encode_targets(targets, encoding, options.dtype);
  const auto gather = [inputs, y](Dataset::Rows rows) {
    return Batch{inputs.gather(rows).x, take_rows(y, rows)};
  };
  const Dataset all(table.rows(), gather, [inputs, y] { return checksum_of(y.bytes(), inputs.checksum()); });
  out.train = all.subset(std::move(split.train));
  out.valid = all.subset(std::move(split.valid));
  return out;
}

Queries table_queries(const Table& table, const Encoding& encoding, DType dtype, Notes& notes) {
  const auto encoded = std::make_shared<const EncodedRows>(encoding.inputs, table, dtype, notes);
  return {{table.rows(), [encoded](Dataset::Rows rows) { return Batch{encoded->gather(rows)}; },
           [encoded] { return encoded->checksum(); }}};
}

Queries raw_value_queries(const Tensor& x, const Encoding& encoding, DType dtype) {
  const int64_t width = std::ssize(encoding.inputs);
  require(x.rank() > 0 && x.shape().with(0, -1) == encoding.input.with(-1, width), "predict",
          "expected raw values of shape {}, got {}", encoding.input.with(-1, width), x.shape());
  const Tensor raw = reshape(x.to(DType::float64), {x.size() / width, width});
  const auto read = [&](size_t i) {
    const Tensor column = slice(raw, 1, static_cast<int64_t>(i), static_cast<int64_t>(i) + 1);
    return Values(column.data<double>(), column.data<double>() + column.size());
  };
  const Tensor encoded =
      EncodedRows(encoding.inputs, raw.shape()[0], read, dtype).gather(count_up(0, raw.shape()[0]));
  const Tensor inputs = reshape(encoded, encoding.input.with(0, x.shape()[0]));
  return {{x.shape()[0], [inputs](Dataset::Rows rows) { return Batch{take_rows(inputs, rows)}; }}};
}

}  // namespace xtape::data
