#include <xtape/scored.hpp>

#include <algorithm>

#include <xtape/ops.hpp>

namespace xtape {

Scored::Scored(Tensor outputs, const Batch& batch) : output(std::move(outputs)), target(batch.y) {
  if (!batch.lengths.defined() || output.rank() < 3 || target.rank() < 2) return;
  const int64_t positions = batch.x.shape()[1];
  if (output.shape()[1] != positions || target.shape()[1] != positions) return;

  std::vector<int64_t> real;
  const int64_t* lengths = batch.lengths.data<int64_t>();
  for (int64_t row = 0; row < batch.lengths.size(); ++row)
    for (int64_t at = 0; at < std::min(lengths[row], positions); ++at) real.push_back(row * positions + at);
  const Tensor index(real, {real.size()});
  output = index_select(flatten(output, 0, 1), 0, index);
  target = index_select(flatten(target, 0, 1), 0, index);
}

}  // namespace xtape
