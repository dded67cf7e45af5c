#include <atomic>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include <xtape/random.hpp>

#include "common.hpp"

namespace xtape {
namespace {

GeneratorState& own_generator() {
  // Until it is seeded, each thread has a stream of its own, far from the seeds that people choose.
  static std::atomic<uint64_t> threads = 0;
  static thread_local GeneratorState state{.seed = ++threads * 0x9e3779b97f4a7c15};
  return state;
}

/// A tensor whose elements are `convert(bits)`, each from a random `Word` of its own.
template <class T, class Word, class Convert>
Tensor from_random_bits(const Shape& shape, Convert convert) {
  constexpr int64_t group_size = kernels::random_group * sizeof(uint32_t) / sizeof(Word);
  Tensor out = empty(shape, dtype_of<T>);
  const kernels::RandomKey key = draw_key();
  T* const values = raw<T>(out);
  const int64_t size = out.size();
  share_each(divide_up(size, group_size), cost::random_bits.of<Word>(size), [&](int64_t group) {
    std::array<uint32_t, kernels::random_group> words;
    kernel_table().random_words(key, group, words.data());
    const auto bits = std::bit_cast<std::array<Word, group_size>>(words);
    const int64_t first = group * group_size;
    std::transform(bits.begin(), bits.begin() + std::min(group_size, size - first), values + first, convert);
  });
  return out;
}

/// Uniform below `count`, from 64 random bits.
uint64_t below(uint64_t count, uint64_t bits) { return static_cast<__uint128_t>(bits) * count >> 64; }

/// Fills `picks` with positions drawn in proportion to `weights`.
void draw_positions(std::vector<double> weights, const double* uniform, std::span<int64_t> picks,
                    bool replacement) {
  require(std::all_of(weights.begin(), weights.end(), [](double w) { return w >= 0 && w < HUGE_VAL; }),
          "multinomial", "the weights must be finite and not negative");
  std::vector<double> running(weights.size());
  for (size_t i = 0; i < picks.size(); ++i) {
    if (i == 0 || !replacement) std::partial_sum(weights.begin(), weights.end(), running.begin());
    require(!running.empty() && running.back() > 0, "multinomial",
            "cannot draw {} from {} weights above zero", picks.size(), i);
    picks[i] =
        std::lower_bound(running.begin(), running.end(), (1 - uniform[i]) * running.back()) - running.begin();
    weights[picks[i]] = 0;
  }
}

}  // namespace

kernels::RandomKey draw_key() {
  if (tracing()) trace::refuse("random numbers", "they would be the same in every call");
  const uint64_t seed = own_generator().seed, draw = own_generator().draws++;
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  return {{low(seed), low(seed >> 32), low(draw), low(draw >> 32)}};
}

void manual_seed(uint64_t seed) { own_generator() = {.seed = seed}; }
GeneratorState generator_state() { return own_generator(); }
void set_generator_state(GeneratorState state) { own_generator() = state; }

Tensor rand(const Shape& shape, DType dtype) {
  require(dtype != DType::int64, "rand", "expected float32 or float64; use randint for int64");
  return with_float(dtype, [&]<class T>(T) {
    // As many random bits as the type has digits, as a fraction. Signed integers convert faster.
    using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr int digits = std::numeric_limits<T>::digits;
    return from_random_bits<T, Word>(shape, [](Word bits) {
      return static_cast<std::make_signed_t<Word>>(bits >> (8 * sizeof(Word) - digits)) *
             (T(1) / (Word{1} << digits));
    });
  });
}

Tensor randn(const Shape& shape, DType dtype) {
  // Box and Muller's transform. The two draws are separate statements, to fix their order.
  const Tensor radius = sqrt(-2 * log(1 - rand(shape, dtype)));
  return radius * cos(std::numbers::pi * rand(shape, dtype));
}

Tensor randint(int64_t low, int64_t high, const Shape& shape) {
  require(low < high, "randint", "expected low < high, got {} and {}", low, high);
  const uint64_t first = low, count = high - first;
  return from_random_bits<int64_t, uint64_t>(shape,
                                             [=](uint64_t bits) { return first + below(count, bits); });
}

Tensor randperm(int64_t count) {
  Tensor out = from_random_bits<int64_t, uint64_t>({count}, [](uint64_t bits) { return bits; });
  int64_t* const order = raw<int64_t>(out);
  // Fisher and Yates's shuffle, inside out: each place's random bits are used before it is written.
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t other = below(i + 1, order[i]);
    order[i] = order[other];
    order[other] = i;
  }
  return out;
}

Tensor multinomial(const Tensor& weights, int64_t count, bool replacement) {
  require(weights.rank() > 0, "multinomial", "the weights must have at least one axis");
  const Tensor wide = detach(weights).to(DType::float64),
               uniform = rand(weights.shape().with(-1, count), DType::float64);
  Tensor out = empty(uniform.shape(), DType::int64);
  for (int64_t row = 0; row < rows_of(weights); ++row) {
    draw_positions({row_at<double>(wide, row), row_at<double>(wide, row + 1)}, row_at<double>(uniform, row),
                   {row_at<int64_t>(out, row), static_cast<size_t>(count)}, replacement);
  }
  return out;
}

}  // namespace xtape
