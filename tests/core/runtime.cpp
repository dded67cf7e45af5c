// The generator, the pool, threads, and being a good guest in the process.
#include <sched.h>

#include <cfenv>
#include <cmath>
#include <thread>

#include <xtape/detail/platform.hpp>

#include "cases.hpp"

namespace xtape::testing {
namespace {

TEST_CASE("a seed or a saved state repeats the stream, on every instruction set") {
  manual_seed(1);
  const Tensor first = rand({300});
  const GeneratorState state = generator_state();
  const Tensor second = dropout(ones({1000}), 0.5);
  on_every_instruction_set([&] {
    manual_seed(1);
    CHECK(same_bits(rand({300}), first));
    CHECK_FALSE(same_bits(rand({300}), first));
    set_generator_state(state);
    CHECK(same_bits(dropout(ones({1000}), 0.5), second));
  });
  Tensor a, b;
  std::thread([&] { a = rand({8}); }).join();
  std::thread([&] { b = rand({8}); }).join();
  CHECK_FALSE(same_bits(a, b));
}

TEST_CASE(
    "a seed's numbers are those of Random123's Threefry, so that a stored run resumes to the same bits") {
  on_every_instruction_set([] {
    manual_seed(1);
    const Tensor drawn = rand({1000})[Tensor({0, 1, 255, 999}, {4})];
    CHECK(near(drawn, {0x1.65246p-5, 0x1.1870e8p-3, 0x1.992bbp-1, 0x1.4b6a8ap-1}, 0));
  });
}

TEST_CASE("random values have their distributions") {
  manual_seed(0);
  constexpr int64_t count = 200'000;
  for (DType dtype : {f32, f64}) {
    const Tensor uniform = rand({count}, dtype), normal = randn({count}, dtype);
    CHECK(near(stack({mean(uniform), var(uniform), amin(uniform), amax(uniform)}), {0.5, 1.0 / 12, 0, 1},
               2e-3));
    CHECK(near(stack({mean(normal), var(normal), mean(pow(normal, 4)), mean(less(normal, -1))}),
               {0, 1, 3, 0.1587}, 0.01));
  }
  const auto shares = [](const Tensor& picks) {
    return mean(equal(reshape(picks, {-1, 1}), arange(3, i64)).to(f64), 0);
  };
  CHECK(near(shares(randint(-1, 2, {count}) + 1), {1.0 / 3, 1.0 / 3, 1.0 / 3}, 0.005));
  CHECK(near(shares(multinomial(floats({1, 0, 3}, {3}), count, true)), {0.25, 0, 0.75}, 0.005));
  CHECK(near(shares(multinomial(floats({1, 9, 3}, {3}), 3)), {1.0 / 3, 1.0 / 3, 1.0 / 3}));
  CHECK_FAILS(multinomial(floats({1, 0}, {2}), 2), "cannot draw 2");
  std::vector<double> order = values(randperm(100));
  CHECK(order != values(arange(100)));
  std::sort(order.begin(), order.end());
  CHECK(order == values(arange(100)));
}

TEST_CASE("dropout drops its share, with a new mask each call and the same one going back") {
  manual_seed(0);
  const Tensor x = ones({100'000}).requires_grad(true);
  Tape tape;
  const Tensor y = dropout(x, 0.1);
  CHECK(mean(equal(y, 0)).item() == Approx(0.1).margin(0.004));
  CHECK(amax(y).item() == Approx(1 / 0.9));
  CHECK(mean(equal(y + dropout(x, 0.1), 0)).item() == Approx(0.01).margin(0.002));
  tape.backward(sum(y));
  CHECK(same_bits(x.grad(), y));
}

/// One step of a small block; returns its loss.
double block_step(const Tensor& w, int64_t rows, bool backward) {
  Tape tape;
  const Tensor x = randn({rows, 64}),
               loss = mse_loss(fused_linear_pair(x, w, {}, w, {}, Activation::gelu, 0.1), x);
  if (backward) tape.backward(loss);
  return loss.item();
}

TEST_CASE("after warm-up no buffer comes from the system") {
  set_num_threads(1);
  const Tensor w = randn({64, 64}).requires_grad(true);
  for (bool backward : {true, false}) {
    for (int step = 0; step < 3; ++step) block_step(w, 300, backward);
    const int64_t misses = pool::misses();
    for (int step = 0; step < 50; ++step) block_step(w, 300, backward);
    CHECK(pool::misses() == misses);
  }
  set_num_threads(0);
}

TEST_CASE("memory stays bounded when shapes keep changing, and when other threads free", "[threads]") {
  const int64_t before = pool::held_bytes();
  for (int64_t step = 1; step < 2000; ++step) {
    Tensor x = empty({step * 1009});  // 8 GB in all, 8 MB at most
    if (step % 20 == 0) std::thread([x = std::move(x)] {}).join();
  }
  CHECK(pool::held_bytes() - before < 64 << 20);
}

TEST_CASE("threads may share a parameter, each with a tape of its own", "[threads]") {
  const Tensor w = (randn({64, 64}) / 8).requires_grad(true);
  const auto work = [&] {
    manual_seed(4);
    Tape tape;
    return tape.gradient(feedforward(randn({600, 64}), w, w), {w})[0];
  };
  std::vector<Tensor> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Tensor& result : results) threads.emplace_back([&] { result = work(); });
  for (std::thread& thread : threads) thread.join();
  for (const Tensor& result : results) CHECK(same_bits(result, work()));
}

TEST_CASE("updates flush denormals, and leave the process's settings as they were") {
  const Tensor weight = ones({9}), mean = full({9}, 1.2e-38), square = full({9}, 1e-40);
  adam_update(weight, zeros({9}), mean, square, {.lr = 0.1});
#ifdef __x86_64__
  CHECK(l2_norm(mean + square) == 0);
#endif
  matmul(ones({1024, 1024}), ones({1024, 1024}));
  volatile float tiny = 1e-38F;
  CHECK(tiny / 100 > 0);
  CHECK(std::fegetround() == FE_TONEAREST);
}

TEST_CASE("the cores that count are those that the affinity allows") {
  cpu_set_t all, one;
  REQUIRE(sched_getaffinity(0, sizeof(all), &all) == 0);
  CHECK(allowed_cores() == CPU_COUNT(&all));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  CHECK(allowed_cores() == 1);
  sched_setaffinity(0, sizeof(all), &all);
}

// The other cases run on every instruction set that there is. These say which ones there are not.
#define KERNELS_CASE(set)                                                                                    \
  TEST_CASE("the " set " kernels multiply") {                                                                \
    SKIP_WITHOUT(std::ranges::count(instruction_sets(), set) > 0, "a processor and a build that have them"); \
    set_instruction_set(set);                                                                                \
    CHECK(same_bits(matmul(ones({70, 70}), ones({70, 70})), full({70, 70}, 70)));                            \
    set_instruction_set(instruction_sets().front());                                                         \
  }
KERNELS_CASE("sse2")
KERNELS_CASE("avx2")
KERNELS_CASE("avx512")
KERNELS_CASE("avx512_bf16")
KERNELS_CASE("neon")

TEST_CASE("a container's quota sets the thread count and the memory limit") {
  const TempFolder root;
  const auto put = [&](const std::string& name, const std::string& content) {
    std::filesystem::create_directories((root / name).parent_path());
    root.write(name, content);
  };
  CHECK(default_thread_count(64, container_limits(root.path())) == 64);
  SECTION("version 2, set on a parent") {
    put("proc/self/cgroup", "0::/pod/app\n");
    put("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/pod/cpu.max", "200000 100000\n");
    put("sys/fs/cgroup/pod/memory.max", "4096\n");
  }
  SECTION("version 1, mounted at the group") {
    put("proc/self/cgroup", "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
  }
  CHECK(default_thread_count(64, container_limits(root.path())) == 2);
  CHECK(default_thread_count(1, container_limits(root.path())) == 1);
  CHECK(container_limits(root.path()).bytes == 4096);
}

}  // namespace
}  // namespace xtape::testing
