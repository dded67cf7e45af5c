// Writing a file whole or not at all, with the outcome that the shell's `>` would have.
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include <xtape/check.hpp>
#include <xtape/files.hpp>

#include "open_file.hpp"

namespace xtape {
namespace {

using Produce = std::function<void(const Sink&)>;

/// Such a name, as /dev/stdout leads to, stands for an open descriptor, whose file must not be swapped.
bool is_in_proc(const std::filesystem::path& path) {
  struct statfs system {};
  return ::statfs(path.parent_path().c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/// Where the links lead, whether or not anything is there yet.
std::filesystem::path past_links(const std::filesystem::path& path) {
  constexpr int most_links = 40;  // as in Linux
  std::error_code ignored;
  std::filesystem::path target = std::filesystem::absolute(path, ignored);
  for (int links = 0; is_symlink(target, ignored) && !is_in_proc(target); ++links) {
    if (links == most_links)
      fail(ErrorCode::io, path.string(), "cannot write it: its links go round in a circle");
    target = target.parent_path() / read_symlink(target, ignored);
  }
  return target;
}

/// Writes beside the target and renames. Returns false, having done nothing, if the new file could not be
/// given the owner and the permissions of the old one.
bool swap_in(const std::filesystem::path& target, const std::string& name, const struct stat* old,
             const Produce& produce) {
  const std::filesystem::path folder = target.parent_path();
  if (old && ::access(folder.c_str(), W_OK) != 0) return false;
  std::random_device unique;
  const std::filesystem::path partial = folder / fmt::format(".partial-{:08x}{:08x}", unique(), unique());
  const detail::OpenFile file(partial, O_WRONLY | O_CREAT | O_EXCL, name);
  try {
    if (old && ::fchown(file.descriptor(), old->st_uid, old->st_gid) != 0) {
      ::unlink(partial.c_str());
      return false;
    }
    if (old) ::fchmod(file.descriptor(), old->st_mode & ALLPERMS);
    produce([&](std::string_view bytes) { file.write(bytes); });
    file.check(::fsync(file.descriptor()) == 0 && ::rename(partial.c_str(), target.c_str()) == 0, "write");
  } catch (...) {
    ::unlink(partial.c_str());
    throw;
  }
  // This makes the new name last. Not every file system can, and either version of the file is whole.
  const int listing = ::open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (listing >= 0) ::fsync(listing), ::close(listing);
  return true;
}

/// The old content goes only once the new one is made and has room.
void overwrite(const detail::OpenFile& file, const Produce& produce) {
  std::string content;
  produce([&](std::string_view bytes) { content += bytes; });
  const int reserved = ::fallocate(file.descriptor(), FALLOC_FL_KEEP_SIZE, 0, std::ssize(content));
  file.check(reserved == 0 || (errno != ENOSPC && errno != EDQUOT), "write");
  file.write(content);
  file.check(::ftruncate(file.descriptor(), std::ssize(content)) == 0 && ::fsync(file.descriptor()) == 0,
             "write");
}

void write_whole(const std::filesystem::path& path, const Produce& produce, bool keep_hard_links) {
  const std::filesystem::path target = past_links(path);
  struct stat old {};
  if (::stat(target.c_str(), &old) != 0) {
    swap_in(target, path.string(), nullptr, produce);
    return;
  }
  const bool is_stream = !S_ISREG(old.st_mode) || is_in_proc(target);
  // Opening it refuses a file that may not be written, which renaming would not.
  const detail::OpenFile file(target, O_WRONLY | (is_stream ? O_APPEND : 0), path.string());
  if (is_stream) return produce([&](std::string_view bytes) { file.write(bytes); });
  if ((keep_hard_links && old.st_nlink > 1) || !swap_in(target, path.string(), &old, produce))
    overwrite(file, produce);
}

}  // namespace

void detail::replace_file(const std::filesystem::path& path, const Produce& produce) {
  write_whole(path, produce, false);
}

void write_file(const std::filesystem::path& path, const Produce& produce) {
  write_whole(path, produce, true);
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  write_file(path, [&](const Sink& out) { out(content); });
}

}  // namespace xtape
