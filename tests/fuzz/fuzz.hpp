// What the fuzzers share. Each defines `fuzz`, and is a program of its own.
#pragma once

#include <sys/mman.h>
#include <unistd.h>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include <xtape/error.hpp>

void fuzz(std::string_view input);

/// A file in memory that holds `content` until the next call.
inline std::filesystem::path as_file(std::string_view content) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, content.data(), content.size(), 0) < 0) std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}

inline void expect(bool holds) {
  if (!holds) std::abort();
}

/// Runs `work`, which may refuse its input.
template <class Work>
void attempt(Work work) {
  try {
    work();
  } catch (const xtape::Error&) {
  }
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  attempt([&] { fuzz({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
