// What the readers and writers of tensor files share.
#pragma once

#include <bit>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/files.hpp>

#include "open_file.hpp"

struct gzFile_s;

namespace xtape::detail {

// Checking a declared shape, and widening stored elements.

static_assert(std::endian::native == std::endian::little, "tensors are written as they lie in memory");

/// E_DATA for too many axes, or for so many elements that a count of their bytes could overflow.
Shape checked_shape(const std::vector<uint64_t>& extents, std::string_view source);

/// E_DATA unless the process may use that much memory.
void check_fits_memory(double bytes, std::string_view source);

/// Writes `count` elements of `type.dtype()`.
void widen(ElementType type, const std::byte* from, int64_t count, std::byte* to);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The bytes of an array file, gzipped or not.

class ArrayReader {
 public:
  explicit ArrayReader(const std::filesystem::path& path);

  const std::string& name() const { return file_.name(); }
  /// Up to `count` bytes.
  std::string read_some(size_t count);
  /// Exactly `count` bytes.
  std::string read(size_t count);
  /// The rest of the file, which must be exactly what a header declared.
  PackedArray read_elements(ElementType type, const Shape& shape);

 private:
  size_t fill(void* into, size_t count);

  OpenFile file_;
  int64_t file_size_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
};

/// Each is given the file's first four bytes.
bool starts_npy(std::string_view start);
bool starts_idx(std::string_view start);
PackedArray read_npy_after(std::string_view start, ArrayReader& reader);
PackedArray read_idx_after(std::string_view start, ArrayReader& reader);

// The JSON at the start of a safetensors file.

struct StoredTensor {
  std::string dtype;
  std::vector<uint64_t> shape, offsets;
  bool has_shape = false;
};

struct StoredHeader {
  std::map<std::string, StoredTensor> tensors;
  std::map<std::string, std::string> metadata;
};

inline constexpr std::string_view metadata_key = "__metadata__";

/// Checks the JSON's structure, but not what its numbers mean.
StoredHeader parse_header(const std::string& json, const std::string& source);
std::string format_header(const StoredHeader& header);

}  // namespace xtape::detail
