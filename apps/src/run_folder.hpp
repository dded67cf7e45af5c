#pragma once

#include <filesystem>
#include <string>

#include <xtape/fit.hpp>

#include "commands.hpp"

namespace xtape::cli {

struct RunFiles {
  /// No files, for a rank that writes none.
  RunFiles() = default;
  explicit RunFiles(const std::filesystem::path& folder)
      : folder(folder),
        model(folder / "model.safetensors"),
        checkpoint(folder / "checkpoint.safetensors"),
        metrics(folder / "metrics.jsonl"),
        report(folder / "report.svg") {}

  std::filesystem::path folder, model, checkpoint, metrics;
  std::filesystem::path report;  // written last, so it marks a finished run
};

/// Keeps other processes out of a run's folder. The system lets go of it if this process dies.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

/// Creates the next free runs/<name>-<n>.
std::filesystem::path create_numbered_folder(const std::string& name);

/// Removes what a killed run was in the middle of writing. The caller holds the lock.
void sweep_partial_files(const std::filesystem::path& folder);

/// Removes what a run wrote before its first checkpoint. The caller holds the lock.
void discard_run(const RunFiles& files, bool folder_too);

/// Fails unless `folder` is absent, or empty but for partial files.
void require_unused(const std::filesystem::path& folder);

// The files that a run reads: knowing them again, and finding them again.

/// So that `resume` finds the data from any working folder.
void make_paths_absolute(RunOptions& options);

/// A checksum of each file, under the name that a message gives it.
Settings fingerprint_data(RunOptions options);

/// Points `options` at files with the stored fingerprints: where they were or, if the project has moved, at
/// the same place relative to the run's folder. E_DATA if one has changed.
void find_data(RunOptions& options, const Settings& stored, const std::filesystem::path& folder);

}  // namespace xtape::cli
