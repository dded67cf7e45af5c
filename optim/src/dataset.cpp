#include <zlib.h>

#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/dataset.hpp>
#include <xtape/ops.hpp>

namespace xtape {

Dataset::Dataset(const Tensor& x, const Tensor& y, const Tensor& lengths) {
  require(x.rank() > 0 && y.rank() > 0 && x.shape()[0] == y.shape()[0], "Dataset",
          "inputs {} and targets {} must have the same first axis, a position for each example", x.shape(),
          y.shape());
  rows_ = x.shape()[0];
  if (lengths.defined())
    require(lengths.shape() == Shape{rows_}, "Dataset", "expected lengths [{}], got {}", rows_,
            lengths.shape());
  whole_ = {detach(x), detach(y), lengths};
  gather_ = [whole = whole_](Rows rows) {
    const Tensor index(rows, {rows.size()});
    const auto take = [&](const Tensor& all) { return all.defined() ? index_select(all, 0, index) : all; };
    return Batch{take(whole.x), take(whole.y), take(whole.lengths)};
  };
}

Dataset::Dataset(int64_t rows, Gather gather) : rows_(rows), gather_(std::move(gather)) {
  require(rows == 0 || (rows > 0 && gather_), "Dataset",
          "expected a count of rows and a function to gather them");
}

uint32_t Dataset::checksum() const {
  uLong crc = 0;
  for (const Tensor& tensor : {whole_.x, whole_.y, whole_.lengths})
    if (tensor.defined() && tensor.size() > 0)
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(tensor.bytes().data()), tensor.bytes().size());
  return crc;
}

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

double Scored::count() const {
  if (target.dtype() != DType::int64) return static_cast<double>(target.size());
  const int64_t* classes = target.data<int64_t>();
  return static_cast<double>(
      std::count_if(classes, classes + target.size(), [](int64_t c) { return c >= 0; }));
}

}  // namespace xtape
