// Results that a parent project's flags, such as -ffast-math, could spoil in xtape.
#include <bit>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/core.hpp>

using namespace xtape;

namespace {

// By their bits, since this file's own comparisons are among the things that those flags spoil.
Tensor from_bits(uint32_t bits) { return {{std::bit_cast<float>(bits)}, {1}}; }
uint32_t bits_of(const Tensor& x) { return std::bit_cast<uint32_t>(*x.data<float>()); }

}  // namespace

int main() {
  const Tensor nan = from_bits(0x7fc00000), infinity = from_bits(0x7f800000), denormal = from_bits(0x100);
  const double power = exp(full({}, 0.3)).item();
  require(std::abs(power - 1.3498588) < 1e-6, "exp", "gave {}", power);
  require(!all_finite(nan) && !all_finite(infinity), "all_finite", "missed one");
  require(equal(nan, nan).item() == 0, "equal", "took NaN for a number");
  require(bits_of(denormal + denormal) == 0x200, "add", "lost a denormal");
  require(*argmax(concat({ones({1}), nan}, 0), 0).data<int64_t>() == 1, "argmax", "skipped NaN");
}
