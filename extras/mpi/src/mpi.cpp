#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <thread>

#include <xtape/check.hpp>
#include <xtape/mpi.hpp>
#include <xtape/runtime.hpp>

namespace xtape {
namespace {

/// What all the connections of a process share. MPI can start only once, so it runs until the process exits.
constinit struct {
  int connections = 0;
  pid_t started_by = 0;  // 0 if the program started MPI, and so ends it too
  bool is_exiting = false, has_failed = false;
  int threads_before = 0, threads_after = 0;
} process;

bool mpi_has_ended() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended;
}

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  process.has_failed = true;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(status, text, &length);
  fail(ErrorCode::io, call, "{}", text);
}

/// Ending waits for every rank, so a rank that failed or exits in mid-run skips it, and mpirun ends the rest.
void end_mpi_if_due() {
  if (!process.is_exiting || process.connections > 0 || process.has_failed) return;
  if (process.started_by == getpid() && !mpi_has_ended()) MPI_Finalize();
}

void start_mpi() {
  if (mpi_has_ended())
    fail(ErrorCode::state, "connect_mpi", "MPI has been finalized, and cannot start again");
  int started = 0, level = 0;
  MPI_Initialized(&started);
  if (started) return;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level), "MPI_Init_thread");
  process.started_by = getpid();
  std::atexit([] {
    process.is_exiting = true;
    end_mpi_if_due();
  });
}

/// How many ranks, this one included, may run on this one's cores. mpirun often binds each to its own.
int ranks_on_my_cores(MPI_Comm ranks) {
  MPI_Comm host = MPI_COMM_NULL;
  check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host), "MPI_Comm_split_type");
  int count = 0;
  MPI_Comm_size(host, &count);
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof mine, &mine);
  std::vector<cpu_set_t> all(count);
  check(MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, host),
        "MPI_Allgather");
  MPI_Comm_free(&host);
  const auto overlaps = [&](cpu_set_t theirs) {
    CPU_AND(&theirs, &theirs, &mine);
    return CPU_COUNT(&theirs) > 0;
  };
  return std::max(1, static_cast<int>(std::count_if(all.begin(), all.end(), overlaps)));
}

MPI_Datatype mpi_type(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return MPI_FLOAT;
    case DType::float64:
      return MPI_DOUBLE;
    case DType::int64:
      return MPI_INT64_T;
  }
  __builtin_unreachable();
}

class MpiRanks : public Ranks {
 public:
  MpiRanks() {
    start_mpi();
    // On a communicator of its own, xtape's messages never meet the program's, and nor do their error
    // handlers.
    check(MPI_Comm_dup(MPI_COMM_WORLD, &ranks_), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(ranks_, &rank_);
    MPI_Comm_size(ranks_, &count_);
    const int sharing = ranks_on_my_cores(ranks_);
    if (process.connections++ > 0) return;
    process.threads_before = num_threads();
    process.threads_after = std::max(1, process.threads_before / sharing);
    if (sharing > 1) set_num_threads(process.threads_after);
  }

  ~MpiRanks() override {
    process.has_failed |= count_ > 1 && std::uncaught_exceptions() > 0;
    if (!process.has_failed && !mpi_has_ended()) MPI_Comm_free(&ranks_);
    if (--process.connections > 0) return;
    const int threads = num_threads();
    if (threads == process.threads_after && threads != process.threads_before)
      set_num_threads(process.threads_before);
    end_mpi_if_due();
  }

  int rank() const override { return rank_; }
  int count() const override { return count_; }

  void sum(const Tensor& values) override {
    if (mpi_has_ended()) fail(ErrorCode::state, "Ranks::sum", "MPI has been finalized");
    const DType dtype = values.dtype();
    for (int64_t done = 0; done < values.size(); done += INT_MAX) {  // MPI counts in int
      const auto count = static_cast<int>(std::min<int64_t>(values.size() - done, INT_MAX));
      void* const first = &values.mutable_bytes()[done * size_of(dtype)];
      check(MPI_Allreduce(MPI_IN_PLACE, first, count, mpi_type(dtype), MPI_SUM, ranks_), "MPI_Allreduce");
    }
  }

  void abort(const std::string& message, int status) override {
    // Rank 0 gets a head start, so that an error that all of them met is printed once.
    if (rank_ != 0) std::this_thread::sleep_for(std::chrono::seconds(2));
    std::fprintf(stderr, "%s (rank %d)\n", message.c_str(), rank_);
    MPI_Abort(MPI_COMM_WORLD, status);
  }

 private:
  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0, count_ = 1;
};

}  // namespace

std::unique_ptr<Ranks> connect_mpi() {
  auto ranks = std::make_unique<MpiRanks>();
  process.has_failed = false;  // every rank has just answered
  return ranks;
}

}  // namespace xtape
