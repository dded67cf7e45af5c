// Opening files, and reading one whole.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>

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

}  // namespace xtape
