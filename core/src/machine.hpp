#pragma once

#include <cmath>
#include <filesystem>

namespace xtape {

struct ContainerLimits {
  double cores = HUGE_VAL;
  double bytes = HUGE_VAL;
};

/// The tightest limits of this process's control groups, version 1 or 2, under a file system's root.
ContainerLimits container_limits(const std::filesystem::path& root = "/");

/// The cores that affinity allows, or fewer under a quota.
int default_thread_count(int allowed_cores, const ContainerLimits& limits);

}  // namespace xtape
