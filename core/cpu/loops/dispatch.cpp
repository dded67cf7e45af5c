#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>

#include <xtape/check.hpp>
#include <xtape/runtime.hpp>

#include "loops.hpp"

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
  bool (*is_usable)();
  kernels::Operands bfloat16 = kernels::Operands::bfloat16;
};

#ifdef XTAPE_HAS_AVX2
// xsimd 8's own detection is wrong on newer processors.
bool has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#endif

#ifdef XTAPE_HAS_AVX512
bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl");
}

bool has_avx512_bf16() { return has_avx512() && __builtin_cpu_supports("avx512bf16"); }
#endif

/// The fastest first. The last runs anywhere.
constexpr KernelSet built_sets[] = {
#ifdef XTAPE_HAS_AVX512
    {"avx512_bf16", &kernels::avx512::table, has_avx512_bf16, kernels::Operands::bfloat16_in_hardware},
    {"avx512", &kernels::avx512::table, has_avx512},
#endif
#ifdef XTAPE_HAS_AVX2
    {"avx2", &kernels::avx2::table, has_avx2},
#endif
#ifdef XTAPE_HAS_SSE2
    {"sse2", &kernels::sse2::table, [] { return true; }},
#else
    {"neon", &kernels::neon::table, [] { return true; }},
#endif
};

constinit std::atomic<const KernelSet*> chosen_set = nullptr;
constinit std::atomic<Precision> chosen_precision = Precision::float32;

[[gnu::noinline]] const KernelSet& choose_best_set() {
  return *(chosen_set =
               std::ranges::find_if(built_sets, [](const KernelSet& set) { return set.is_usable(); }));
}

const KernelSet& set_in_use() {
  const KernelSet* set = chosen_set;
  return set ? *set : choose_best_set();
}

}  // namespace

const kernels::Table& kernel_table() { return *set_in_use().table; }

void set_product_precision(Precision precision) {
  require(precision == Precision::float32 || precision == Precision::bfloat16, "set_product_precision",
          "there is no precision number {}", static_cast<int>(precision));
  chosen_precision = precision;
}

Precision product_precision() { return chosen_precision; }

kernels::Operands bfloat16_operands() { return set_in_use().bfloat16; }

std::string instruction_set() { return set_in_use().name; }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const KernelSet& set : built_sets) {
    if (set.is_usable()) names.emplace_back(set.name);
  }
  return names;
}

void set_instruction_set(const std::string& name) {
  for (const KernelSet& set : built_sets) {
    if (name == set.name && set.is_usable()) return chosen_set.store(&set);
  }
  fail(ErrorCode::constraint, "set_instruction_set", "this processor has no '{}'; it has {}", name,
       fmt::format("{}", fmt::join(instruction_sets(), ", ")));
}

}  // namespace xtape
