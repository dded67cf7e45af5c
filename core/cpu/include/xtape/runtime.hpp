#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What xtape uses of the machine.
namespace xtape {

/// For the whole process; 0 restores the default, which respects affinity and a container's CPU quota.
/// Results do not depend on it.
void set_num_threads(int count);
int num_threads();

/// Bytes that the process may use: the least of physical memory, a container's limit and `ulimit`.
int64_t memory_limit();

/// The kernel sets that this processor can run, such as "avx2", fastest first. The first is the default.
std::vector<std::string> instruction_sets();
std::string instruction_set();
/// For the whole process, while no operation is running.
void set_instruction_set(const std::string& name);

/// With `bfloat16`, matrix products and convolutions round their float32 operands to 8 bits of precision, and
/// add in float32. That is for processors with the instruction set "avx512_bf16"; on others it gives the same
/// rounding, but more slowly than float32. Tensors, float64, linear algebra and optimizers are not affected.
enum class Precision { float32, bfloat16 };
/// For the whole process, while no operation is running.
void set_product_precision(Precision precision);
Precision product_precision();

}  // namespace xtape
