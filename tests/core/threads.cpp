// A user's loops on xtape's threads.
#include <atomic>
#include <chrono>
#include <set>
#include <thread>

#include "cases.hpp"

namespace xtape::testing {
namespace {

/// Runs `check` at several thread counts.
void at_thread_counts(const std::function<void()>& check) {
  for (int threads : {1, 2, 5}) {
    set_num_threads(threads);
    check();
  }
  set_num_threads(0);
}

TEST_CASE("a parallel loop visits each item once, in ranges that do not depend on the threads", "[threads]") {
  for (int64_t count : {0, 1, 7, 1000}) {
    std::set<std::vector<int64_t>> divisions;
    at_thread_counts([&] {
      std::vector<int64_t> visits(count), range_of(count);
      parallel_for(count, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) ++visits[i], range_of[i] = begin;
      });
      CHECK(visits == std::vector<int64_t>(count, 1));
      divisions.insert(range_of);
    });
    CHECK(divisions.size() == 1);
  }
  CHECK_FAILS(parallel_each(-1, [](int64_t) {}), "E_CONSTRAINT", "negative");
}

TEST_CASE("the rest of a stalled thread's share is taken over", "[threads]") {
  set_num_threads(0);
  SKIP_WITHOUT(num_threads() > 1, "a second core");
  set_num_threads(2);
  // The first item waits for one further on in the same share, which only another thread can reach.
  std::atomic<bool> was_reached = false;
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  const auto stall = [&](int64_t i) {
    if (i == 7) was_reached = true;
    while (i == 0 && !was_reached && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
    if (i == 0 && !was_reached) throw std::runtime_error("nobody came");
  };
  CHECK_NOTHROW(parallel_each(16, stall));
  set_num_threads(0);
}

TEST_CASE("a short parallel loop is one range") {
  int calls = 0;
  parallel_for(100, [&](int64_t, int64_t) { ++calls; }, {.nanoseconds_each = 1});
  CHECK(calls == 1);
}

TEST_CASE("the earliest exception of a parallel loop reaches the caller", "[threads]") {
  at_thread_counts([] {
    const auto fail_from_five = [](int64_t i) { zeros({i < 5 ? 2 : i}) + zeros({2}); };
    CHECK_FAILS(parallel_each(8, fail_from_five), "E_CONSTRAINT", "[5]");
  });
}

TEST_CASE("a loop's body may run operations, tapes and loops, unseen by the caller's tape", "[threads]") {
  const Tensor w = full({200, 200}, 0.5).requires_grad(true);
  at_thread_counts([&] {
    const Tape outer;
    std::vector<Tensor> products(6), slopes(6);
    parallel_each(3, [&](int64_t i) {
      parallel_each(2, [&](int64_t j) {
        products[2 * i + j] = matmul(w, w);
        Tape own;
        slopes[2 * i + j] = own.gradient(w * w * (2 * i + j), {w})[0];
      });
    });
    for (int i = 0; i < 6; ++i) {
      CHECK(same_bits(products[i], full({200, 200}, 50)));
      CHECK(same_bits(slopes[i], full({200, 200}, i)));
      CHECK_FALSE(outer.tracks(products[i]));
    }
  });
}

TEST_CASE("random numbers in a parallel loop are fresh, and the same at any thread count", "[threads]") {
  std::set<std::vector<double>> outcomes;
  at_thread_counts([&] {
    manual_seed(0);
    parallel_each(4, [](int64_t) {});
    CHECK(generator_state().draws == 0);
    std::vector<double> drawn(9);
    for (int first : {0, 4}) parallel_each(4, [&](int64_t i) { drawn[first + i] = rand({}, f64).item(); });
    drawn[8] = rand({}, f64).item();
    CHECK(std::set(drawn.begin(), drawn.end()).size() == 9);
    outcomes.insert(drawn);
  });
  CHECK(outcomes.size() == 1);
}

}  // namespace
}  // namespace xtape::testing
