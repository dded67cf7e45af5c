#include <xtape/detail/operations.hpp>

#include "common.hpp"

namespace xtape {

void detail::update_side_by_side(std::span<const UpdateJob> jobs, const std::function<void(size_t)>& update) {
  double total = 0;
  for (const UpdateJob& job : jobs) total += job.nanoseconds;
  const int64_t threads = is_worth_sharing(discounted_for_weights(total)) ? threads_for(total) : 1;

  // The jobs are laid end to end, and a thread takes those whose middle is in its stretch of the time.
  struct Placed {
    size_t number;
    double middle;
  };
  pool::Vector<Placed> placed;
  double end = 0;
  for (const UpdateJob& job : jobs) {
    // A job that would hold up the rest does better with all the threads, if its own loops are long enough.
    constexpr double long_job = 1e6;
    const bool needs_all = job.nanoseconds * threads > total && job.nanoseconds > long_job;
    if (threads == 1 || needs_all || Internals::has_views(*job.parameter)) {  // views may overlap
      update(job.number);
    } else {
      placed.push_back({job.number, end + job.nanoseconds / 2});
      end += job.nanoseconds;
    }
  }
  const auto stretches = static_cast<int64_t>(placed.size()) * threads;
  share_ranges(stretches, discounted_for_weights(end), [&](int64_t first, int64_t last) {
    for (const auto& [number, middle] : placed) {
      const int64_t stretch = std::min(static_cast<int64_t>(middle / end * stretches), stretches - 1);
      if (stretch >= first && stretch < last) update(number);
    }
  });
}

}  // namespace xtape
