#include "dispatch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <xtape/check.hpp>
#include <xtape/runtime.hpp>

namespace xtape {

// clang-format off
namespace kernels::avx512 { extern const Table table; }
namespace kernels::avx2 { extern const Table table; }
namespace kernels::sse2 { extern const Table table; }
namespace kernels::neon { extern const Table table; }
// clang-format on

namespace {

struct KernelSet {
  const char* name;
  const kernels::Table* table;
};

std::vector<KernelSet> usable_sets() {
#ifdef __x86_64__
  // xsimd 8's own detection is wrong on newer processors.
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512vl");
  std::vector<KernelSet> sets;
  if (avx512) sets.push_back({"avx512", &kernels::avx512::table});
  if (avx2) sets.push_back({"avx2", &kernels::avx2::table});
  sets.push_back({"sse2", &kernels::sse2::table});
  return sets;
#else
  return {{"neon", &kernels::neon::table}};
#endif
}

[[gnu::noinline]] KernelSet best_set() { return usable_sets().front(); }

KernelSet& set_in_use() {
  static KernelSet set = best_set();
  return set;
}

}  // namespace

const kernels::Table& kernel_table() { return *set_in_use().table; }

std::string instruction_set() { return set_in_use().name; }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const KernelSet& set : usable_sets()) names.emplace_back(set.name);
  return names;
}

void set_instruction_set(const std::string& name) {
  for (const KernelSet& set : usable_sets()) {
    if (name == set.name) return void(set_in_use() = set);
  }
  fail(ErrorCode::constraint, "set_instruction_set", "this processor has no '{}'; it has {}", name,
       fmt::format("{}", fmt::join(instruction_sets(), ", ")));
}

}  // namespace xtape
