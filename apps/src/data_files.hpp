// The files that a run reads: opening them, knowing them again, and finding them again.
#pragma once

#include <xtape/fit.hpp>

#include "options.hpp"

namespace xtape::cli {

/// The paths or, for a folder, its images.
DataSource open_data(const DataFiles& files, const ImageOptions& images, Notes& notes);
/// How to read images for a model of this encoding.
ImageOptions images_for(const Encoding& encoding, const DataFiles& files, bool labelled);

/// So that `resume` finds the data from any working folder.
void make_paths_absolute(RunOptions& options);

/// A checksum of each file, under the name that a message gives it.
Settings fingerprint_data(RunOptions options);

/// Points `options` at files with the stored fingerprints: where they were or, if the project has moved, at
/// the same place relative to the run's folder. E_DATA if one has changed.
void find_data(RunOptions& options, const Settings& stored, const std::filesystem::path& folder);

}  // namespace xtape::cli
