#include <xtape/detail/platform.hpp>

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include <xtape/runtime.hpp>

namespace xtape {
namespace {

/// The file's first number, divided by its second if it has one. "max", -1 and no file mean no limit.
double limit_in(const std::filesystem::path& file) {
  std::ifstream stream(file);
  double first = 0, second = 0;
  if (!(stream >> first) || first <= 0) return HUGE_VAL;
  return stream >> second ? first / second : first;
}

/// Physical memory, or less in a container.
int64_t machine_bytes() {
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return static_cast<int64_t>(std::min(container_limits().bytes, physical));
}

}  // namespace

ContainerLimits container_limits(const std::filesystem::path& root) {
  ContainerLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; version 2 has no controllers there.
  for (std::string id, controllers, path;
       getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, path);) {
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::filesystem::path folder = root / "sys/fs/cgroup" / controllers / group;
      const double period = limit_in(folder / "cpu.cfs_period_us");
      if (period != HUGE_VAL)
        limits.cores = std::min(limits.cores, limit_in(folder / "cpu.cfs_quota_us") / period);
      limits.cores = std::min(limits.cores, limit_in(folder / "cpu.max"));
      limits.bytes = std::min(
          {limits.bytes, limit_in(folder / "memory.max"), limit_in(folder / "memory.limit_in_bytes")});
      if (group.empty()) break;
    }
  }
  return limits;
}

int allowed_cores() {
  cpu_set_t cores[8] = {};  // Linux takes up to 8,192, and one set holds 1,024
  sched_getaffinity(getpid(), sizeof(cores), cores);
  return std::max(CPU_COUNT_S(sizeof(cores), cores), 1);
}

int default_thread_count(int allowed_cores, const ContainerLimits& limits) {
  return static_cast<int>(std::clamp<double>(std::floor(limits.cores), 1, allowed_cores));
}

[[gnu::noinline]] int64_t memory_limit() {
  rlim_t bytes = found_once<machine_bytes>();
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) bytes = std::min(bytes, limit.rlim_cur);
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace xtape
