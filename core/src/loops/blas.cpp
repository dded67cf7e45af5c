#include <bit>
#include <climits>
#include <mutex>
#include <xtensor-blas/xblas.hpp>

#include <xtape/runtime.hpp>

#include "internals.hpp"
#include "parallel.hpp"
#include "product.hpp"

namespace xtape {
namespace {

/// OpenBLAS's own threads would change the bits. Its thread count belongs to the process, so the first
/// caller in sets it and the last one out restores it.
class SerialBlas {
 public:
  SerialBlas() {
    const std::lock_guard lock(mutex_);
    if (callers_++ > 0) return;
    original_ = openblas_get_num_threads();
    openblas_set_num_threads(1);
  }
  ~SerialBlas() {
    const std::lock_guard lock(mutex_);
    if (--callers_ == 0) openblas_set_num_threads(original_);
  }

 private:
  static inline std::mutex mutex_;
  static inline int callers_ = 0, original_ = 1;
};

/// OpenBLAS often runs kernels older than the processor, and then xtape's own are faster.
bool blas_is_current() {
  const std::string set = instruction_set(), core = openblas_get_corename();
  if (set == "avx512") return core == "SkylakeX" || core == "Cooperlake" || core == "SapphireRapids";
  if (set == "avx2") return core == "Haswell" || core == "Zen";
  return set == "neon";
}

template <class T>
void gemm(const kernels::Product<T>& p) {
  for (int64_t i = 0; p.bias && i < p.m; ++i) std::copy_n(p.bias, p.n, p.c.at(i));
  const auto layout = [](auto x) { return x.column_stride == 1 ? cxxblas::NoTrans : cxxblas::Trans; };
  const auto stride = [](auto x) { return std::max(x.row_stride, x.column_stride); };
  cxxblas::gemm<int>(cxxblas::RowMajor, layout(p.a), layout(p.b), p.m, p.n, p.k, T(1), p.a.data, stride(p.a),
                     p.b.data, stride(p.b), T(p.bias || p.accumulate), p.c.data, p.c.row_stride);
}

}  // namespace

template <class T>
bool multiply_with_blas(const kernels::Product<T>& p) {
  // Below these, packing for OpenBLAS and its extra pass over c cost more than its kernels gain.
  constexpr int64_t least_side = 512, least_depth = 1024;
  if (std::min(p.m, p.n) < least_side || p.k < least_depth || std::max({p.m, p.n, p.k}) > INT_MAX ||
      !blas_is_current())
    return false;
  const bool by_rows = p.m >= p.n;
  // The panels depend on the shape alone. Each packs the other operand again, so they are few.
  const int64_t length = by_rows ? p.m : p.n,
                panels = std::max<uint64_t>(std::bit_floor<uint64_t>(length / 512), 2);
  const SerialBlas serial;
  parallel_each(panels, product_nanoseconds<T>(1.0 * p.m * p.n * p.k), [&](int64_t panel) {
    const int64_t first = length * panel / panels;
    gemm(part_of(p, by_rows, first, length * (panel + 1) / panels - first));
  });
  return true;
}

template bool multiply_with_blas(const kernels::Product<float>&);
template bool multiply_with_blas(const kernels::Product<double>&);

}  // namespace xtape
