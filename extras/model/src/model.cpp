#include <xtape/model.hpp>

#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/detail/table_builder.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/ops.hpp>
#include <xtape/tape.hpp>

#include "model_parts.hpp"

namespace xtape {
namespace data {
namespace {

Encoding identity_encoding(const NetworkPlan& plan) {
  const auto any_batch = [](const Shape& shape) { return shape.empty() ? shape : shape.with(0, -1); };
  return {
      .input = any_batch(plan.input()), .output = any_batch(plan.output()), .vocabulary = plan.vocabulary()};
}

Tensor predict_all(const Model& model, const Queries& queries) {
  Tensor all;
  for_each_batch(model, queries, [&](int64_t first, const Tensor& batch) {
    if (first == 0) all = empty(batch.shape().with(0, queries.inputs.rows()), DType::float64);
    const int64_t width = batch.shape().row_elements();
    std::copy_n(batch.data<double>(), batch.size(), all.mutable_data<double>() + first * width);
  });
  return model.encoding().flat_labels ? reshape(all, {queries.inputs.rows()}) : all;
}

}  // namespace

Queries queries_of(const Model& model, const Table& table, Notes* notes) {
  const Encoding& encoding = model.encoding();
  require(encoding.has_columns(), "predict", "the model was not trained on a table; give it a tensor");
  Notes made = table.notes;
  const auto make = encoding.kind == DataKind::table ? table_queries : series_queries;
  Queries queries = make(table, encoding, model.network().dtype(), made);
  if (notes != nullptr) notes->insert(notes->end(), made.begin(), made.end());
  return queries;
}

Queries queries_of(const Model& model, const DataSource& source, Notes* notes) {
  require(model.encoding().kind != DataKind::text, "predict", "the model is of text: use `xtape generate`");
  return array_queries(source, model.encoding(), model.network().dtype(), notes);
}

void for_each_batch(const Model& model, const Queries& queries,
                    const std::function<void(int64_t, const Tensor&)>& visit) {
  const NoGrad inference;
  if (queries.inputs.rows() == 0) return visit(0, empty(model.encoding().output.with(0, 0), DType::float64));
  const int64_t size = model.network().plan().inference_batch();
  auto unanswered = queries.unanswered.begin();
  for (int64_t first = 0; first < queries.inputs.rows(); first += size) {
    const int64_t end = std::min(first + size, queries.inputs.rows());
    const Batch batch = queries.inputs.gather(first, end);
    const Tensor predictions = model.encoding().decode(model.network()(batch.x, {.lengths = batch.lengths}));
    const int64_t width = predictions.size() / (end - first);
    for (; unanswered != queries.unanswered.end() && *unanswered < end; ++unanswered) {
      std::fill_n(predictions.mutable_data<double>() + (*unanswered - first) * width, width, NAN);
    }
    visit(first, predictions);
  }
}

}  // namespace data

Model::Model(Network network)
    : network_(std::move(network)), encoding_(data::identity_encoding(network_.plan())) {
  settle();
}

Model::Model(Network network, Encoding encoding)
    : network_(std::move(network)), encoding_(std::move(encoding)) {
  settle();
}

void Model::settle() {
  const std::string fault = data::find_fault(encoding_, network_.plan());
  require(fault.empty(), "Model", "{}", fault);
  network_.eval();
  dtype_ = network_.dtype();
}

Tensor Model::predict(const Table& table, Notes* notes) const {
  return data::predict_all(*this, data::queries_of(*this, table, notes));
}

Tensor Model::predict(const Row& row, Notes* notes) const {
  require(encoding_.kind != DataKind::series, "predict", "a series' model needs a table, not one row");
  const Tensor plain = notes == nullptr ? data::plain_row_values(row, encoding_) : Tensor();
  if (plain.defined()) return predict(plain);
  std::vector<std::string> names;
  std::vector<std::string_view> cells;
  for (const auto& [name, cell] : row) names.push_back(name), cells.push_back(data::trim(cell));
  Table table;
  table.source = "the row";
  data::TableBuilder builder(std::move(table), names, {});
  builder.add_row(cells, 1);
  return predict(builder.finish(0), notes);
}

Tensor Model::predict(const Tensor& x, const Tensor& lengths) const {
  const NoGrad inference;
  const auto predict_all = [this](const data::Queries& queries) { return data::predict_all(*this, queries); };
  if (!encoding_.has_columns())
    return data::with_array_queries({.x = x, .lengths = lengths}, encoding_, dtype_, predict_all);
  const Tensor inputs = data::encode_raw_values(x, encoding_, dtype_);
  const auto gather = [&](Dataset::Rows rows) { return Batch{data::take_rows(inputs, rows)}; };
  return predict_all({{inputs.shape()[0], gather}});
}

Tensor Model::predict_file(const DataSource& source, const TableOptions& options, Notes* notes) const {
  if (encoding_.has_columns()) return predict(data::read_table_for(encoding_, source.data, options), notes);
  return data::predict_all(*this, data::queries_of(*this, source, notes));
}

std::vector<std::string> Model::labels(const Tensor& probabilities) const {
  const std::vector<std::string>& classes = encoding_.classes;
  require(probabilities.rank() > 0 && !classes.empty() && probabilities.shape().back() == std::ssize(classes),
          "labels", "the model has {} classes, and the predictions are {}", classes.size(),
          probabilities.shape());
  const Tensor wide = probabilities.to(DType::float64);
  std::vector<std::string> labels;
  for (const double *row = wide.data<double>(), *end = row + wide.size(); row < end; row += classes.size()) {
    labels.push_back(std::isnan(*row) ? "" : classes[std::max_element(row, row + classes.size()) - row]);
  }
  return labels;
}

}  // namespace xtape
