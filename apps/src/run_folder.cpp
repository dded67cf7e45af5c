#include "run_folder.hpp"

#include <fmt/format.h>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <xtape/check.hpp>

namespace xtape::cli {
namespace {

bool is_partial(const std::filesystem::path& file) {
  return file.filename().string().starts_with(".partial-");
}

}  // namespace

FolderLock::FolderLock(const std::filesystem::path& folder)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  // Any other failure means a file system without locks, where a run must do without.
  if (descriptor_ >= 0 && (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)) return;
  const int cause = errno;
  close(descriptor_);
  fail(ErrorCode::io, folder.string(), "{}",
       cause == EWOULDBLOCK ? "the folder is in use by another run" : std::strerror(cause));
}

FolderLock::~FolderLock() { close(descriptor_); }

std::filesystem::path create_numbered_folder(const std::string& name) {
  const std::filesystem::path runs = "runs";
  std::filesystem::create_directories(runs);
  for (int number = 1;; ++number) {
    auto folder = runs / fmt::format("{}-{}", name, number);
    // Of several processes that try the same name, one alone creates it.
    if (!exists(folder) && create_directory(folder)) return folder;
  }
}

void sweep_partial_files(const std::filesystem::path& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    if (is_partial(entry.path())) remove(entry.path());
}

void discard_run(const RunFiles& files, bool folder_too) {
  std::error_code ignored;
  for (const auto& file : {files.model, files.metrics}) remove(file, ignored);
  if (folder_too) remove(files.folder, ignored);
}

void require_unused(const std::filesystem::path& folder) {
  using Listing = std::filesystem::directory_iterator;
  if (!exists(folder) || (is_directory(folder) && std::all_of(Listing(folder), Listing(), is_partial)))
    return;
  const bool is_run = exists(RunFiles(folder).checkpoint);
  fail(ErrorCode::io, folder.string(),
       "it already exists, and a run never overwrites anything: choose another --out{}",
       is_run ? ", or go on with `xtape resume`" : "");
}

}  // namespace xtape::cli
