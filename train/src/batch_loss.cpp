#include "batch_loss.hpp"

#include <cmath>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

namespace xtape {
namespace {

PooledLoss::Part loss_part(double value, double weight) {
  PooledLoss::Part part{.weight = weight};
  part.total = value * part.divisor();
  return part;
}

}  // namespace

void BatchLoss::take_apart(Tape& tape, double size, const pool::Vector<LossTerms::Term>& told) {
  require(loss_.defined(), "fit", "the loss is an undefined tensor");
  require(loss_.size() == 1, "fit", "the loss must be one number, a mean over the batch, but its shape is {}",
          loss_.shape());
  for (const auto& [mean, weight] : told) {
    if (mean.is(loss_)) return pooled_.parts.push_back(loss_part(loss_.item(), weight));
  }

  // A sum inside a larger loss stays in the plain part: `sum / rows` is a mean like any other.
  const auto stands_apart = [&](const LossTerms::Term& term) {
    return term.weight != 0 && tape.tracks(term.loss) && tape.tracks(loss_);
  };
  std::vector<Tensor> means;
  for (const auto& term : told)
    if (stands_apart(term)) means.push_back(term.loss);
  const std::vector<Tensor> slopes = means.empty() ? means : tape.gradient(loss_, means);

  double plain = loss_.item();
  pooled_.parts.emplace_back();
  auto slope = slopes.begin();
  for (const auto& term : told) {
    const double factor = stands_apart(term) ? slope++->item() : 0;
    const bool counts = factor != 0 && std::isfinite(factor);
    const double value = counts ? factor * term.loss.item() : 0;
    terms_.push_back({term.loss, counts ? factor : 0});
    pooled_.parts.push_back(loss_part(value, term.weight));
    plain -= value;
  }
  pooled_.parts.front() = loss_part(plain, size);
}

Tensor BatchLoss::share_of(const PooledLoss& whole) const {
  const auto share = [&](size_t part) { return pooled_.parts[part].divisor() / whole.parts[part].divisor(); };
  Tensor total = share(0) * reshape(loss_, {});
  for (size_t i = 0; i < terms_.size(); ++i) {
    const double correction = terms_[i].factor * (share(i + 1) - share(0));
    if (correction != 0) total = total + correction * reshape(terms_[i].mean, {}).to(total.dtype());
  }
  return total;
}

}  // namespace xtape
