// Reading and writing a file whole.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <random>

#include <xtape/check.hpp>
#include <xtape/files.hpp>

#include "open_file.hpp"

namespace xtape {
namespace detail {

OpenFile::OpenFile(const std::filesystem::path& path, int flags, std::string name)
    : name_(std::move(name)), descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  check(descriptor_ >= 0, (flags & O_ACCMODE) == O_RDONLY ? "open" : "write");
}

OpenFile::~OpenFile() { ::close(descriptor_); }

void OpenFile::check(bool succeeded, std::string_view action) const {
  if (!succeeded)
    fail(ErrorCode::io, name_, "cannot {} it: {}", action, std::generic_category().message(errno));
}

int64_t OpenFile::size() const {
  struct stat status {};
  check(::fstat(descriptor_, &status) == 0, "read");
  if (!S_ISREG(status.st_mode))
    fail(ErrorCode::io, name_, "expected a file, not a folder, a pipe or a device");
  return status.st_size;
}

size_t OpenFile::read(std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = ::read(descriptor_, into.data() + done, into.size() - done);
    if (count == 0) break;
    check(count > 0 || errno == EINTR, "read");
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

void OpenFile::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    check(count >= 0 || errno == EINTR, "write");
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

}  // namespace detail

std::string read_file(const std::filesystem::path& path) {
  const detail::OpenFile file(path);
  std::string content, block(1 << 16, 0);
  while (const size_t count = file.read(std::as_writable_bytes(std::span(block)))) {
    content.append(block, 0, count);
  }
  return content;
}

void write_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& produce) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status before = fs::status(path, ignored);
  if (fs::exists(before) && (!fs::is_regular_file(before) || path.parent_path() == "/dev")) {
    const detail::OpenFile stream(path, O_WRONLY | O_APPEND, path.string());
    return produce([&](std::string_view bytes) { stream.write(bytes); });
  }

  const fs::path target = fs::exists(before) ? fs::canonical(path) : fs::current_path() / path;  // past links
  std::random_device unique;
  const fs::path partial = target.parent_path() / fmt::format(".partial-{:08x}{:08x}", unique(), unique());
  const detail::OpenFile file(partial, O_WRONLY | O_CREAT | O_EXCL, path.string());
  try {
    if (fs::exists(before)) fs::permissions(partial, before.permissions(), ignored);
    produce([&](std::string_view bytes) { file.write(bytes); });
    file.check(::fsync(file.descriptor()) == 0 && ::rename(partial.c_str(), target.c_str()) == 0, "write");
  } catch (...) {
    fs::remove(partial, ignored);
    throw;
  }
  // This makes the new name last. Not every file system can, and either version of the file is whole.
  const int folder = ::open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder >= 0) ::fsync(folder), ::close(folder);
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  write_file(path, [&](const Sink& out) { out(content); });
}

}  // namespace xtape
