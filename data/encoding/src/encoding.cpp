#include <xtape/encoding.hpp>

#include <xtape/check.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>

#include "kinds.hpp"

namespace xtape {

int64_t Feature::width() const {
  return (type == Type::category ? std::ssize(categories) + pooled : 1 + 2 * std::ssize(periods)) + indicator;
}

Tensor Encoding::decode(const Tensor& outputs) const {
  const Tensor wide = detach(outputs).to(DType::float64);
  if (classifies()) return softmax(wide);
  if (targets.empty()) return wide.clone();
  pool::Vector<double> means, scales;
  for (int64_t i = 0; i < wide.shape().back(); ++i) {  // a series repeats its targets for each step ahead
    const Feature& target = targets[i % targets.size()];
    means.push_back(target.mean), scales.push_back(target.scale);
  }
  return wide * Tensor(scales, {scales.size()}) + Tensor(means, {means.size()});
}

Tensor Encoding::guess(const Batch& batch, DType dtype) const {
  if (!classifies())
    return kind == DataKind::series ? batch[data::last_value] : zeros(batch.y.shape(), dtype);
  constexpr double least_share = 1e-9;  // keeps the logit of an absent class finite
  std::vector<double> logits = class_shares;
  logits.resize(classes.size());
  for (double& logit : logits) logit = std::log(std::max(logit, least_share));
  Shape shape = batch.y.shape();
  shape.push_back(std::ssize(classes));
  return broadcast_to(Tensor(logits, {logits.size()}).to(dtype), shape);
}

std::string Encoding::guess_name() const {
  return classifies() ? "the commonest class" : kind == DataKind::series ? "the last value" : "the mean";
}

std::vector<std::string> Encoding::output_names() const {
  std::vector<std::string> names;
  if (kind == DataKind::table || kind == DataKind::series) {
    for (int64_t step = 1; step <= std::max<int64_t>(horizon, 1); ++step) {
      for (const Feature& target : targets) {
        names.push_back(kind == DataKind::series ? fmt::format("{}+{}", target.name, step) : target.name);
      }
    }
    return names;
  }
  if (classifies() || output.back() == 1) return {classifies() ? "label" : "y"};
  for (int64_t i = 0; i < output.back(); ++i) names.push_back(fmt::format("y{}", i));
  return names;
}

}  // namespace xtape
