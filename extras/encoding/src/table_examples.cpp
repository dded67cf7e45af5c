// A table's rows as examples.
#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

#include "encoded_rows.hpp"
#include "features.hpp"
#include "groups.hpp"
#include "kinds.hpp"
#include "timeline.hpp"

namespace xtape::data {
namespace {

Indices rows_that_count(const LabelledTable& read, Notes& notes) {
  const Table& table = read.table;
  Indices rows = count_up(0, table.rows());
  for (const Values& values : read.targets)
    std::erase_if(rows, [&](int64_t row) { return std::isnan(values[row]); });
  if (const int64_t skipped = table.rows() - std::ssize(rows); skipped > 0)
    notes.push_back(fmt::format("skipped {} with no target", counted(skipped, "row")));
  if (!read.weights.empty()) std::erase_if(rows, [&](int64_t row) { return read.weights[row] == 0; });
  if (rows.empty())
    fail(ErrorCode::data, table.source, "no row has a target{}", read.weights.empty() ? "" : " and a weight");
  return rows;
}

void fit_table(const LabelledTable& read, const DataOptions& options, Dataset::Rows train, Prepared& out) {
  Encoding& encoding = out.encoding;
  encoding.kind = DataKind::table;
  fit_targets(read.targets, train, encoding);
  fit_inputs(read.table, options, read.targets, train, encoding, out.notes);
  fit_skewed_targets(Roles(read.table, options), read.targets, train, encoding, out.notes);
  encoding.input = {-1, input_offsets(encoding.inputs).back()};
  encoding.output = {-1, encoding.classifies() ? encoding.classes.size() : read.targets.size()};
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
                   : (compressed(targets[t][r], encoding.targets[t]) - encoding.targets[t].mean) /
                         encoding.targets[t].scale;
    }
  }
  return encoding.classifies() ? reshape(encoded, {rows}).to(DType::int64) : encoded.to(dtype);
}

Prepared prepare_table(const Request& request) {
  const DType dtype = request.options.dtype;
  Prepared out;
  const Encoding& encoding = out.encoding;
  const LabelledTable read = read_labelled_table(request, out);
  const Indices rows = rows_that_count(read, out.notes);
  const bool fits = request.given == nullptr, is_grouped = !encoding.group.empty();
  GroupKeys keys = is_grouped ? keys_of_groups(read.table, encoding, out.notes) : GroupKeys();
  Split split = is_grouped ? split_groups(rows, keys, request.valid_fraction)
                           : split_rows(rows, read.targets[0], encoding.classifies(), request);
  if (fits) fit_table(read, request.options, split.train, out);

  const auto encoded = std::make_shared<const EncodedRows>(encoding, read.table, dtype, out.notes, fits);
  if (!is_grouped) {  // only now is it known which columns count
    Copies copies = find_copies(read, encoding, *encoded, rows);
    keys = std::move(copies.keys);
    if (copies.count > 0 && request.for_training && encoding.rules >= 3) {
      out.notes.push_back(fmt::format("found {} of other rows; each is held out together with its original",
                                      copies.count == 1 ? "1 copy" : fmt::format("{} copies", copies.count)));
      split = split_groups(rows, keys, request.valid_fraction);
    }
  }

  const Batch whole{.y = encode_targets(read.targets, encoding, dtype),
                    .others = {{"group", number_groups(split, keys)}}};
  const auto gather = [encoded, whole](Dataset::Rows asked) {
    Batch batch = whole.take(asked);
    batch.x = encoded->gather(asked);
    return batch;
  };
  Dataset all(read.table.rows(), gather,
              [encoded, y = whole.y] { return checksum_of(y.bytes(), encoded->checksum()); });
  if (!read.weights.empty()) all = all.with("weight", Tensor(read.weights, {all.rows()}).to(dtype));
  out.train = all.subset(std::move(split.train));
  out.valid = all.subset(std::move(split.valid));
  return out;
}

Queries table_queries(const Table& table, const Encoding& encoding, DType dtype, Notes& notes) {
  check_twin_names(table, encoding, encoding.inputs);
  const auto encoded = std::make_shared<const EncodedRows>(encoding, table, dtype, notes, false);
  return {{table.rows(), [encoded](Dataset::Rows rows) { return Batch{encoded->gather(rows)}; }}};
}

Tensor encode_raw_values(const Tensor& x, const Encoding& encoding, DType dtype) {
  const int64_t width = std::ssize(encoding.inputs);
  require(x.rank() > 0 && x.shape().with(0, -1) == encoding.input.with(-1, width), "predict",
          "expected raw values of shape {}, got {}", encoding.input.with(-1, width), x.shape());
  const Tensor raw = reshape(x.to(DType::float64), {x.size() / width, width});
  const int64_t rows = raw.shape()[0];
  const Tensor columns = transpose(raw);  // a copy, so its gaps may be filled
  for (int64_t i = 0; i < width; ++i) {
    for (int64_t first = 0; first < rows && !encoding.inputs[i].clipped; first += x.shape()[1])
      fill_gaps(std::span(columns.mutable_data<double>() + i * rows + first, x.shape()[1]));
  }
  const auto read = [&](size_t i) { return std::span(columns.data<double>() + i * rows, rows); };
  const Tensor encoded = EncodedRows(encoding.inputs, rows, read, dtype).gather(first_rows(rows));
  return reshape(encoded, encoding.input.with(0, x.shape()[0]));
}

}  // namespace xtape::data
