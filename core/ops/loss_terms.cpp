#include <utility>

#include <xtape/check.hpp>
#include <xtape/loss.hpp>

namespace xtape {
namespace {

constinit thread_local LossTerms* collecting = nullptr;

}  // namespace

LossTerms::LossTerms() : outer_(std::exchange(collecting, this)) {}

LossTerms::~LossTerms() { collecting = outer_; }

Tensor mean_over(double weight, Tensor loss) {
  require(loss.size() == 1, "mean_over", "expected a scalar loss, got the shape {}", loss.shape());
  if (!collecting) return loss;
  std::erase_if(collecting->terms, [&](const LossTerms::Term& term) { return term.loss.is(loss); });
  collecting->terms.push_back({loss, weight});
  return loss;
}

}  // namespace xtape
