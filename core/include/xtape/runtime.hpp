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

}  // namespace xtape
