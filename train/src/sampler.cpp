#include "sampler.hpp"

#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/fit.hpp>
#include <xtape/random.hpp>

namespace xtape {

int64_t steps_per_epoch(int64_t rows, int64_t batch) {
  require(rows > 0, "fit", "there are no examples to train on");
  require(batch > 0, "fit", "the batch must be positive, got {}", batch);
  // One row alone gives a wild gradient, and no variance for batch normalisation.
  return std::max<int64_t>(1, rows / batch + (rows % batch > 1 ? 1 : 0));
}

Sampler::Sampler(const Dataset& data, int64_t batch, uint64_t seed)
    : data_(data), batch_(batch), steps_per_epoch_(steps_per_epoch(data.rows(), batch)), seed_(seed) {}

Dataset::Rows Sampler::rows_of(int64_t step) {
  const int64_t epoch = step / steps_per_epoch_, place = step % steps_per_epoch_;
  if (epoch != shuffled_epoch_) {
    set_generator_state({seed_, static_cast<uint64_t>(epoch)});
    order_ = randperm(data_.rows());
    shuffled_epoch_ = epoch;
  }
  const Dataset::Rows rest = Dataset::Rows(order_.data<int64_t>(), data_.rows()).subspan(place * batch_);
  return place + 1 == steps_per_epoch_ ? rest : rest.first(batch_);
}

Slice Sampler::begin_step(int64_t step, int rank, int ranks) {
  const Dataset::Rows rows = rows_of(step);
  constexpr uint64_t draws_per_step = 1 << 24;
  set_generator_state({seed_ + 1 + rank, step * draws_per_step});
  const size_t first = rows.size() * rank / ranks, last = rows.size() * (rank + 1) / ranks;
  if (first == last) return {};
  return {data_.gather(rows.subspan(first, last - first)), static_cast<int64_t>(last - first)};
}

}  // namespace xtape
