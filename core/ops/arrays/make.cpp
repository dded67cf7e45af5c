#include <xtape/arrays.hpp>
#include <xtape/random.hpp>

#include "ops/axes.hpp"

namespace xtape {

Tensor eye(int64_t size, DType dtype) { return eye(size, size, dtype); }

Tensor eye(int64_t rows, int64_t columns, DType dtype) {
  require(rows >= 0 && columns >= 0, "eye", "the shape {} has a negative extent", Shape{rows, columns});
  if (tracing())
    return equal(unsqueeze(arange(rows, DType::int64), 1), arange(columns, DType::int64)).to(dtype);
  Tensor out = zeros({rows, columns}, dtype);
  with_type(dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < std::min(rows, columns); ++i) raw<T>(out)[i * columns + i] = 1;
  });
  return out;
}

Tensor one_hot(const Tensor& ids, int64_t classes, DType dtype) {
  require(ids.dtype() == DType::int64, "one_hot", "each id must be int64, got {}", ids.dtype());
  require(classes >= 0 || (classes == -1 && ids.size() > 0), "one_hot",
          "expected the number of classes for the ids {}, got {}", ids.shape(), classes);
  if (classes == -1 && trace::follows(ids)) trace::refuse("one_hot", trace::shape_from_numbers);
  if (classes == -1) classes = std::clamp<int64_t>(*raw<int64_t>(amax(ids)), 0, INT64_MAX - 1) + 1;
  require_indices("one_hot", ids, classes, "id");
  if (tracing()) return equal(unsqueeze(ids, -1), arange(classes, DType::int64)).to(dtype);
  Tensor out = zeros(joined(ids.shape(), classes), dtype);
  with_type(dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < ids.size(); ++i) raw<T>(out)[i * classes + raw<int64_t>(ids)[i]] = 1;
  });
  return out;
}

Tensor zeros_like(const Tensor& x) { return zeros(x.shape(), x.dtype()); }
Tensor ones_like(const Tensor& x) { return ones(x.shape(), x.dtype()); }
Tensor rand_like(const Tensor& x) { return rand(x.shape(), x.dtype()); }
Tensor randn_like(const Tensor& x) { return randn(x.shape(), x.dtype()); }

Tensor full_like(const Tensor& x, long double value) { return full(x.shape(), value, x.dtype()); }

Tensor bernoulli(const Tensor& probabilities) {
  require_float("bernoulli", probabilities);
  if (const Tensor p = detach(probabilities); p.size() > 0) {
    const double least = amin(p).item(), most = amax(p).item();
    require(least >= 0 && most <= 1, "bernoulli",
            "probabilities are from 0 to 1, but these are from {} to {}", least, most);
  }
  return rand_like(probabilities) < probabilities;
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& coordinates) {
  Shape grid, line;
  for (const Tensor& x : coordinates) {
    require(x.rank() <= 1, "meshgrid", "expected vectors, got the shape {}", x.shape());
    require_same_dtype("meshgrid", coordinates[0], x);
    grid.push_back(x.size());
    line.push_back(1);
  }
  std::vector<Tensor> grids(coordinates.size());
  for (int axis = 0; axis < grid.size(); ++axis) {
    grids[axis] = broadcast_to(reshape(coordinates[axis], line.with(axis, grid[axis])), grid);
  }
  return grids;
}

}  // namespace xtape
