#include <xtape/named_losses.hpp>

#include <xtape/check.hpp>
#include <xtape/detail/name_table.hpp>

#include "batch_loss.hpp"

namespace xtape {
namespace {

template <class Options>
NamedLoss built_in_loss(detail::LossFunction<Options> loss, Predicts predicts) {
  return {loss, predicts, [loss](const Tensor& output, const Tensor& target) {
            return loss(output, target, {.reduction = Reduction::none});
          }};
}

detail::NameTable<NamedLoss>& loss_table() {
  using enum Predicts;
  static auto* table = new detail::NameTable<NamedLoss>(  // for the life of the program
      "loss", {{"mse", built_in_loss(mse_loss, numbers)},
               {"l1", built_in_loss(l1_loss, numbers)},
               {"huber", built_in_loss(huber_loss, numbers)},
               {"cross_entropy", built_in_loss(cross_entropy, classes)}});
  return *table;
}

}  // namespace

void register_loss(const std::string& name, Loss loss, Predicts predicts) {
  require(loss != nullptr, "register_loss", "expected a function for {}", name);
  loss_table().add(name, {std::move(loss), predicts});
}

NamedLoss find_loss(const std::string& name) { return loss_table().at(name); }

std::vector<std::string> loss_names() { return loss_table().names(); }

PooledLoss PooledLoss::of(const Loss& loss, const Scored& batch) {
  Tape tape;
  // The tape must follow the loss's terms, though nothing is trained here.
  const Tensor output = detach(batch.output).requires_grad(batch.output.dtype() != DType::int64);
  return BatchLoss(tape, batch.target.size(), [&] { return loss(output, batch.target); }).pooled();
}

void PooledLoss::add(const PooledLoss& other) {
  parts.resize(std::max(parts.size(), other.parts.size()));
  for (size_t i = 0; i < other.parts.size(); ++i) {
    parts[i].total += other.parts[i].total;
    parts[i].weight += other.parts[i].weight;
  }
}

double PooledLoss::value() const {
  double value = 0;
  for (const Part& part : parts) value += part.total / part.divisor();
  return value;
}

Tensor PooledLoss::pack() const {
  std::vector<double> cells;
  for (const Part& part : parts) cells.insert(cells.end(), {part.total, part.weight});
  return {cells, {cells.size()}};
}

PooledLoss PooledLoss::unpack(const Tensor& packed) {
  PooledLoss loss;
  const double* cells = packed.data<double>();
  for (int64_t i = 0; i + 1 < packed.size(); i += 2) loss.parts.push_back({cells[i], cells[i + 1]});
  return loss;
}

}  // namespace xtape
