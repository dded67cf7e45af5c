// A table's rows as examples.
#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

#include "encoded_rows.hpp"
#include "features.hpp"
#include "kinds.hpp"
#include "messages.hpp"

namespace xtape::data {
namespace {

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

Dataset inputs_of(const Table& table, const Encoding& encoding, DType dtype, Notes& notes,
                  bool is_fitted_here) {
  const auto encoded = std::make_shared<const EncodedRows>(encoding, table, dtype, notes, is_fitted_here);
  return {table.rows(), [encoded](Dataset::Rows rows) { return Batch{encoded->gather(rows)}; },
          [encoded] { return encoded->checksum(); }};
}

}  // namespace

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
  const auto [table, targets] = read_labelled_table(request, out);
  const bool classifies = encoding.classifies(), fits = request.given == nullptr;
  Split split = split_rows(rows_with_targets(table, targets, out.notes), targets[0], classifies, request);
  if (fits) {
    encoding.kind = DataKind::table;
    fit_targets(targets, split.train, encoding);
    fit_inputs(table, options, targets, split.train, encoding, out.notes);
    encoding.input = {-1, input_offsets(encoding.inputs).back()};
    encoding.output = {-1, classifies ? encoding.classes.size() : targets.size()};
  }

  const Dataset inputs = inputs_of(table, encoding, options.dtype, out.notes, fits);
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
  check_twin_names(table, encoding, encoding.inputs);
  return {inputs_of(table, encoding, dtype, notes, false)};
}

Tensor encode_raw_values(const Tensor& x, const Encoding& encoding, DType dtype) {
  const int64_t width = std::ssize(encoding.inputs);
  require(x.rank() > 0 && x.shape().with(0, -1) == encoding.input.with(-1, width), "predict",
          "expected raw values of shape {}, got {}", encoding.input.with(-1, width), x.shape());
  const Tensor raw = reshape(x.to(DType::float64), {x.size() / width, width});
  const int64_t rows = raw.shape()[0];
  const Tensor columns = transpose(raw);
  const auto read = [&](size_t i) { return std::span(columns.data<double>() + i * rows, rows); };
  const Tensor encoded = EncodedRows(encoding.inputs, rows, read, dtype).gather(first_rows(rows));
  return reshape(encoded, encoding.input.with(0, x.shape()[0]));
}

}  // namespace xtape::data
