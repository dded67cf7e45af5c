// What the engine tells the trace of an export. The trace itself is in core/ops/trace/.
#pragma once

#include <atomic>
#include <string_view>

#include <xtape/tensor.hpp>

namespace xtape {
namespace trace {

class Trace;
inline constinit thread_local Trace* running = nullptr;
/// The serial number of the one trace that is running on any thread, or 0.
inline constinit std::atomic<uint64_t> running_serial = 0;

/// Whether the numbers of `x` depend on an input of the running trace, and so must not be read.
bool follows(const Tensor& x);
[[noreturn]] void refuse(std::string_view operation, std::string_view reason);

[[gnu::cold]] void note_read(const Tensor& x);
[[gnu::cold]] void note_record(const char* operation, const Tensor& out);
[[gnu::cold]] Tensor view(const Tensor& x, const Shape& shape);

}  // namespace trace

/// Whether the operations on this thread are being traced. A global is quicker to ask than a thread's own
/// variable.
inline bool tracing() {
  if (trace::running_serial.load(std::memory_order_relaxed) == 0) [[likely]]
    return false;
  return trace::running != nullptr;
}

}  // namespace xtape
