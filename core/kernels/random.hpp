#pragma once

// Random123 would otherwise bring in its SSE array types, which have functions of their own to link.
#define R123_USE_SSE 0
#include <Random123/threefry.h>

#include "simd.hpp"

namespace xtape::kernels::XTAPE_SET {
namespace {

/// Threefry with 12 rounds, the fewest that pass BigCrush. The layout lets each lane take one counter.
[[gnu::noinline, gnu::flatten]] void random_words(const RandomKey& key, int64_t group,
                                                  uint32_t* __restrict out) {
  constexpr uint32_t counters = random_group / 4;
  const threefry4x32_key_t words = {{key.words[0], key.words[1], key.words[2], key.words[3]}};
  for (uint32_t i = 0; i < counters; ++i) {
    const threefry4x32_ctr_t counter = {
        {i, static_cast<uint32_t>(group), static_cast<uint32_t>(group >> 32), 0}};
    const threefry4x32_ctr_t result = threefry4x32_R(12, counter, words);
    for (uint32_t word = 0; word < 4; ++word) out[word * counters + i] = result.v[word];
  }
}

template <class T>
[[gnu::noinline]] void dropout(const DropoutMask& mask, int64_t first, int64_t count, const T* x, T* out,
                               T* also) {
  constexpr int64_t draws = 2 * random_group;
  const T scale = mask.scale;
  const int32_t threshold = mask.threshold;
  for (int64_t done = 0; done < count;) {
    uint32_t words[random_group];
    T factors[draws];
    random_words(mask.key, (first + done) / draws, words);
    for (int64_t i = 0; i < random_group; ++i) {
      factors[i] = static_cast<int32_t>(words[i] & 0xffff) < threshold ? 0 : scale;
      factors[random_group + i] = static_cast<int32_t>(words[i] >> 16) < threshold ? 0 : scale;
    }
    const int64_t skipped = (first + done) % draws, run = lesser(draws - skipped, count - done);
    each_vector<T>(run, [&](int64_t i, auto io) {
      const auto factor = io.load(factors + skipped + i);
      io.store(out + done + i, io.load(x + done + i) * factor);
      if (also) io.store(also + done + i, io.load(also + done + i) * factor);
    });
    done += run;
  }
}

}  // namespace
}  // namespace xtape::kernels::XTAPE_SET
