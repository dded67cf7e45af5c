// Two times that must not grow with a size: a sparse step's with its table, and a cached token's with its
// past, beyond its attention. Prints microseconds. scaling.py times PyTorch.
#include <fmt/format.h>

#include <xtape/detail/timing.hpp>
#include <xtape/xtape.hpp>

using namespace xtape;

namespace {

constexpr double seconds_each = 0.3;

/// A step of Adam on 256 ids of a table that is 64 wide, in a loop of one's own and in `fit`.
void time_table(int64_t rows, bool sparse) {
  constexpr int64_t batch = 256, width = 64, fit_steps = 200;
  Embedding table(rows, width, {.sparse = sparse});
  Adam optimizer(table.parameters());
  const Tensor target = randn({batch, width});
  const double by_hand = cli::median_seconds(
      [&] {
        Tape tape;
        tape.backward(mse_loss(table(randint(0, rows, {batch})), target));
        optimizer.step();
      },
      seconds_each);
  fmt::print("{} table of {} rows: {:.1f} a step", sparse ? "sparse" : "dense", rows, 1e6 * by_hand);
  if (sparse) {
    std::vector<std::chrono::steady_clock::time_point> times;
    fit(table, Dataset::of({{"id", randint(0, rows, {batch * fit_steps})}}), optimizer,
        {.objective = [&](const Batch& b) { return mse_loss(table(b["id"]), target); },
         .epochs = 1,
         .batch = batch,
         .clip = 1e-3,
         .on_step = [&](const FitStatus&) { times.push_back(std::chrono::steady_clock::now()); }});
    const std::chrono::duration<double, std::micro> all = times.back() - times.front();
    fmt::print(", {:.1f} in fit with clipping", all.count() / (fit_steps - 1));
  }
  fmt::print("\n");
}

/// The mean over 64 tokens that follow `past` others through one layer, beside their attention alone.
void time_tokens(int64_t past, int64_t beams) {
  constexpr int64_t width = 256, heads = 4, tokens = 64, rounds = 7;
  const EncoderLayer layer(width, heads, 4 * width, {.dropout = 0, .causal = true});
  const Tensor prompt = randn({beams, past, width}), token = randn({beams, 1, width});
  double least = HUGE_VAL;
  for (int64_t round = 0; round < rounds; ++round) {
    Cache cache;
    layer(prompt, {.cache = &cache});
    if (beams > 1) cache.reorder(zeros({beams}, DType::int64));  // beams start from one prompt
    const auto start = std::chrono::steady_clock::now();
    for (int64_t t = 0; t < tokens; ++t) {
      layer(token, {.cache = &cache});
      if (beams > 1) cache.reorder(randint(0, beams, {beams}));
    }
    least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  const Tensor q = split_heads(token, heads), k = randn(q.shape().with(2, past + tokens / 2)),
               v = randn_like(k);
  const double alone = cli::median_seconds([&] { attention(q, k, v); }, seconds_each);
  fmt::print("{} beams after {} positions: {:.1f} a token, {:.1f} its attention alone\n", beams, past,
             1e6 * least / tokens, 1e6 * alone);
}

}  // namespace

int main() {
  for (const bool sparse : {true, false})
    for (const int64_t rows : {1'000, 250'000, 1'000'000}) time_table(rows, sparse);
  for (const int64_t beams : {1, 4})
    for (const int64_t past : {64, 1024, 4096}) time_tokens(past, beams);
}
