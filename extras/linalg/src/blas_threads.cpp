#include <mutex>

#include <xtape/detail/platform.hpp>

#include "each_matrix.hpp"

#ifdef XTAPE_OPENBLAS
extern "C" int openblas_get_num_threads();
extern "C" void openblas_set_num_threads(int count);
#endif

namespace xtape::lapack {

#ifdef XTAPE_OPENBLAS
namespace {

// The setting is the whole process's, so the first of the scopes makes it, and the last undoes it.
constinit std::mutex setting_mutex;
const HeldAcrossFork<setting_mutex> setting_is_fork_safe;
constinit int open_scopes = 0, hosts_threads = 1;

}  // namespace

OneBlasThread::OneBlasThread() {
  const std::lock_guard lock(setting_mutex);
  if (open_scopes++ > 0) return;
  hosts_threads = openblas_get_num_threads();
  openblas_set_num_threads(1);
}

OneBlasThread::~OneBlasThread() {
  const std::lock_guard lock(setting_mutex);
  if (--open_scopes == 0) openblas_set_num_threads(hosts_threads);
}
#else
OneBlasThread::OneBlasThread() = default;
OneBlasThread::~OneBlasThread() = default;
#endif

}  // namespace xtape::lapack
