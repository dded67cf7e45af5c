#include <ostream>

#include <xtape/xtensor.hpp>

#if XTENSOR_VERSION_MINOR >= 26
#include <xtensor/io/xio.hpp>
#else
#include <xtensor/xio.hpp>
#endif

#include <xtape/detail/internals.hpp>

namespace xtape {

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.defined()) return stream << "undefined";
  with_type(tensor.dtype(), [&]<class T>(T) { stream << tensor.array<T>(); });
  return stream << ' ' << tensor.dtype() << tensor.shape();
}

}  // namespace xtape
