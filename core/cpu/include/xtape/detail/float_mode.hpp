#pragma once

#include <cmath>
#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace xtape {

/// For a scope, this thread rounds to nearest, keeps denormals and traps on nothing, whatever the host chose.
/// A host can change those at any time and on some threads only, and linking with -ffast-math does it
/// unasked.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    if (differs()) write(standard);
  }
  ~StandardFloatMode() {
    if (differs()) write(hosts_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#ifdef __x86_64__
  // The lowest six bits of MXCSR only tell what has happened.
  static constexpr uint64_t standard = 0x1f80, settings = 0xffc0;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(mode); }
#else
  static constexpr uint64_t standard = 0, settings = ~standard;
  static uint64_t read() {
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif

  /// Writing the mode is slow, and nearly never needed.
  bool differs() const { return (hosts_ & settings) != standard; }

  const uint64_t hosts_ = read();
};

/// No sum, difference, product or quotient of two such numbers is a denormal.
inline bool is_far_from_denormals(double x) { return std::abs(x) > 1e-18 && std::abs(x) < 1e18; }

}  // namespace xtape
