#include <fmt/format.h>

#include <fstream>

#include <xtape/check.hpp>
#include <xtape/files.hpp>

#include "run_folder.hpp"

namespace xtape::cli {
namespace {

std::vector<std::string*> paths_in(RunOptions& options) {
  std::vector<std::string*> paths;
  for (DataFiles* files : {&options.files, &options.valid})
    for (std::string* path : {&files->data, &files->labels, &files->lengths})
      if (!path->empty()) paths.push_back(path);
  return paths;
}

std::string fingerprint_key(const std::string& path) { return "the data in " + path; }

/// The Dataset's own checksum has to vouch for a folder's content, and for a pipe, which gives "" here.
std::string fingerprint(const std::filesystem::path& path) {
  std::error_code unreadable;
  if (is_directory(path, unreadable)) return fmt::format("{} images", find_images(path).size());
  if (!is_regular_file(path, unreadable)) return "";
  std::ifstream file(path, std::ios::binary);
  std::vector<char> buffer(1 << 16);
  uint32_t sum = 0;
  int64_t size = 0;
  while (file.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
    sum = checksum_of(std::as_bytes(std::span(buffer).first(file.gcount())), sum);
    size += file.gcount();
  }
  return fmt::format("{} bytes, checksum {:08x}", size, sum);
}

/// The old path, and then each ending of it under each folder above the run.
std::vector<std::filesystem::path> places_for(const std::filesystem::path& old,
                                              const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> places{old};
  const std::filesystem::path plain = old.lexically_normal();
  for (auto above = weakly_canonical(absolute(folder)); above.has_relative_path();) {
    above = above.parent_path();
    for (auto start = plain; start.has_relative_path();) {
      start = start.parent_path();
      places.push_back(above / plain.lexically_relative(start));
    }
  }
  return places;
}

}  // namespace

void make_paths_absolute(RunOptions& options) {
  for (std::string* path : paths_in(options)) *path = std::filesystem::absolute(*path).string();
}

Settings fingerprint_data(RunOptions options) {
  Settings prints;
  for (const std::string* path : paths_in(options))
    if (std::string print = fingerprint(*path); !print.empty())
      prints[fingerprint_key(*path)] = std::move(print);
  return prints;
}

void find_data(RunOptions& options, const Settings& stored, const std::filesystem::path& folder) {
  for (std::string* path : paths_in(options)) {
    const auto known = stored.find(fingerprint_key(*path));
    if (known == stored.end()) continue;
    const auto places = places_for(*path, folder);
    const auto found = std::ranges::find(places, known->second, fingerprint);
    if (found != places.end()) {
      *path = found->string();
      continue;
    }
    const auto changed =
        std::ranges::find_if(places, [](const auto& place) { return !fingerprint(place).empty(); });
    if (changed == places.end())
      fail(ErrorCode::io, *path, "cannot resume, since the data is neither there nor near the run's folder");
    fail(ErrorCode::data, changed->string(),
         "cannot resume, since the data has changed: it was {} and is now {}", known->second,
         fingerprint(*changed));
  }
}

}  // namespace xtape::cli
