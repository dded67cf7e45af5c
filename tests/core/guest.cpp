// Life in somebody else's program: forks, destructors, limits, and settings that change under xtape.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cmath>
#include <set>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "cases.hpp"

namespace xtape::testing {
namespace {

bool product_is_right() {
  return same_bits(matmul(ones({300, 300}), ones({300, 300})), full({300, 300}, 300)).ok;
}

/// Whether `check` returns true in a forked child, rather than false, a crash or a hang.
bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      _exit(check() ? 0 : 1);
    } catch (...) {
      _exit(1);
    }
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

/// How many threads take part in a loop that waits a while for a second one.
size_t threads_in_a_loop(std::chrono::milliseconds patience) {
  std::vector<std::thread::id> ids(2);
  std::atomic<int> arrived = 0;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  parallel_each(2, [&](int64_t i) {
    ids[i] = std::this_thread::get_id();
    ++arrived;
    while (arrived < 2 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  });
  return std::set(ids.begin(), ids.end()).size();
}

bool all_threads_work() {
  return threads_in_a_loop(std::chrono::seconds(num_threads() > 1 ? 30 : 0)) ==
         std::min<size_t>(num_threads(), 2);
}

TEST_CASE("operations work in the destructor of a thread_local", "[threads]") {
  struct Last {
    bool* result;
    ~Last() { *result = product_is_right(); }
  };
  bool result = false;
  std::thread([&] {
    static thread_local const Last last{&result};  // made before xtape's own, and so destroyed after them
    product_is_right();
  }).join();
  CHECK(result);
}

TEST_CASE("operations work while the process exits") {
  CHECK(holds_in_child([]() -> bool {
    std::atexit([] { _exit(product_is_right() ? 0 : 1); });
    product_is_right();
    std::exit(1);
  }));
}

TEST_CASE("the child of a fork has working threads, whatever the parent's were doing") {
  std::atomic<bool> done = false;
  std::atomic<int> rounds = 0;
  std::thread other([&] {
    for (; !done; ++rounds) exp(empty({100'000}));
  });
  while (rounds < 10) std::this_thread::yield();
  for (int fork = 0; fork < 20; ++fork) {
    product_is_right();
    CHECK(holds_in_child([] { return product_is_right() && all_threads_work(); }));
  }
  done = true;
  other.join();
}

TEST_CASE("set_num_threads limits the threads until it is undone", "[threads]") {
  set_num_threads(1);
  CHECK(threads_in_a_loop(std::chrono::milliseconds(20)) == 1);
  set_num_threads(0);
  CHECK(all_threads_work());
}

TEST_CASE("a thread that cannot start is an error, and one thread still works") {
  SKIP_WITHOUT(num_threads() > 1, "a second core");
  CHECK(holds_in_child([] {
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, size_t{1} << 60);
    pthread_setattr_default_np(&impossible);
    const bool refused = fails_with(product_is_right, {"E_CONSTRAINT", "could not start thread"}).ok;
    set_num_threads(1);
    return refused && product_is_right();
  }));
}

TEST_CASE("the host's rounding and flush-to-zero change no result, and stay set", "[threads]") {
  for (int64_t size : {1, 100, 300'000}) {
    const Tensor tiny = full({size}, 1e-30), denormal = tiny * 1e-10, x = linspace(-100, 1, size);
    const auto compute = [&] { return std::vector{tiny * 1e-10, exp(x), log(denormal), sum(denormal)}; };
    const std::vector<Tensor> expected = compute();
    REQUIRE(values(expected[0])[0] > 0);
    std::fenv_t usual;
    std::fegetenv(&usual);
    std::fesetround(FE_UPWARD);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);  // flush to zero, and take denormals as zero
#endif
    const std::vector<Tensor> actual = compute();
    const int rounding = std::fegetround();
    volatile float one = 1;
    const bool rounds_up = one + 1e-20F > 1;
    std::fesetenv(&usual);
    CHECK((rounding == FE_UPWARD && rounds_up));
    for (size_t i = 1; i < expected.size(); ++i) CHECK(same_bits(actual[i], expected[i]));
    CHECK(near(actual[0].to(f64) * 1e40, expected[0].to(f64) * 1e40));
  }
}

void small_operations(int count) {
  const Tensor x = ones({4});
  for (int i = 0; i < count; ++i) x + x;
}

TEST_CASE("memory that is no longer asked for goes back to the system") {
  pool::trim();
  const int64_t before = pool::held_bytes();
  empty({75'000'000});
  CHECK(pool::held_bytes() - before > 290'000'000);
  small_operations(10'000);
  CHECK(pool::held_bytes() - before < 1'000'000);
  empty({10'000'000});
  pool::trim();
  CHECK(pool::held_bytes() <= before);
}

TEST_CASE("a loop keeps a large block that it uses only now and then") {
  const auto round = [] {
    empty({13'000'000});
    small_operations(20'000);
  };
  round(), round();
  const int64_t misses = pool::misses();
  for (int i = 0; i < 5; ++i) round();
  CHECK(pool::misses() == misses);
}

}  // namespace
}  // namespace xtape::testing
