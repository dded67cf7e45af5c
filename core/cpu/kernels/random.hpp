#pragma once

#include "simd.hpp"

namespace xtape::kernels::XTAPE_SET {
namespace {

/// Threefry-4x32, from "Parallel Random Numbers: As Easy as 1, 2, 3" (Salmon et al., 2011), with 12 rounds:
/// the fewest that pass BigCrush. It scrambles the counter `x` in place.
void threefry(const RandomKey& key, uint32_t (&x)[4]) {
  constexpr int rotations[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5},
                                   {6, 20},  {17, 11}, {25, 10}, {18, 20}};
  const auto [a, b, c, d] = key.words;
  const uint32_t keys[5] = {a, b, c, d, a ^ b ^ c ^ d ^ 0x1BD11BDA};
  const auto add_key = [&](int turn) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) x[i] += keys[(turn + i) % 5];
    x[3] += turn;
  };
  const auto mix = [](uint32_t& sum, uint32_t& other, int rotation) {
    sum += other;
    other = (other << rotation | other >> (32 - rotation)) ^ sum;
  };
  add_key(0);
#pragma GCC unroll 12
  for (int round = 0; round < 12; ++round) {
    mix(x[0], x[round % 2 == 0 ? 1 : 3], rotations[round % 8][0]);
    mix(x[2], x[round % 2 == 0 ? 3 : 1], rotations[round % 8][1]);
    if (round % 4 == 3) add_key(round / 4 + 1);
  }
}

/// The layout lets each lane take one counter.
[[gnu::noinline, gnu::flatten]] void random_words(const RandomKey& key, int64_t group,
                                                  uint32_t* __restrict out) {
  constexpr uint32_t counters = random_group / 4;
  for (uint32_t i = 0; i < counters; ++i) {
    uint32_t words[4] = {i, static_cast<uint32_t>(group), static_cast<uint32_t>(group >> 32), 0};
    threefry(key, words);
    for (uint32_t word = 0; word < 4; ++word) out[word * counters + i] = words[word];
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
