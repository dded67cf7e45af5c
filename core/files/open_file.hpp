#pragma once

#include <fcntl.h>
#include <filesystem>
#include <span>
#include <string>

#include <xtape/files.hpp>

namespace xtape::detail {

/// A file descriptor whose failures are E_IO, under the name that the user knows.
class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path) : OpenFile(path, O_RDONLY, path.string()) {}
  OpenFile(const std::filesystem::path& path, int flags, std::string name);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  int64_t size() const;
  /// Returns how many bytes came: fewer than asked only at the end of the file.
  size_t read(std::span<std::byte> into) const;
  void write(std::string_view bytes) const;
  /// Reports errno unless a system call succeeded.
  void check(bool succeeded, std::string_view action) const;

 private:
  std::string name_;
  int descriptor_;
};

/// As write_file, but a file with several names gets a new content under this name alone. That is always one
/// step, and leaves a backup made of hard links as it was.
void replace_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& produce);

}  // namespace xtape::detail
