// The bytes of an array file, gzipped or not.
#pragma once

#include <memory>
#include <string>

#include <xtape/files.hpp>

#include "open_file.hpp"

struct gzFile_s;

namespace xtape::detail {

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

}  // namespace xtape::detail
