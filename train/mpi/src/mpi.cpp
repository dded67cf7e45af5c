#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <exception>
#include <thread>

#include <xtape/mpi.hpp>
#include <xtape/runtime.hpp>

namespace xtape {
namespace {

// How many ranks, this one included, may run on this one's cores. mpirun often binds each to its own.
int ranks_on_my_cores() {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int count = 0;
  MPI_Comm_size(host, &count);
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof mine, &mine);
  std::vector<cpu_set_t> all(count);
  MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, host);
  MPI_Comm_free(&host);
  const auto overlaps = [&](cpu_set_t theirs) {
    CPU_AND(&theirs, &theirs, &mine);
    return CPU_COUNT(&theirs) > 0;
  };
  return std::max(1, static_cast<int>(std::count_if(all.begin(), all.end(), overlaps)));
}

// MPI's default handler ends the job on any failed call, so none is checked here.
class MpiRanks : public Ranks {
 public:
  MpiRanks() {
    int level = 0;
    MPI_Initialized(&started_by_program_);
    if (!started_by_program_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &count_);
    set_num_threads(std::max(1, num_threads() / ranks_on_my_cores()));
  }

  // Finalizing waits for every rank, so a rank that is failing skips it, and mpirun ends the rest.
  ~MpiRanks() override {
    if (!started_by_program_ && (count_ == 1 || std::uncaught_exceptions() == 0)) MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int count() const override { return count_; }

  void sum(const Tensor& values) override {
    const DType dtype = values.dtype();
    MPI_Datatype type = dtype == DType::float32   ? MPI_FLOAT
                        : dtype == DType::float64 ? MPI_DOUBLE
                                                  : MPI_INT64_T;
    for (int64_t done = 0; done < values.size(); done += INT_MAX) {  // MPI counts in int
      const auto count = static_cast<int>(std::min<int64_t>(values.size() - done, INT_MAX));
      MPI_Allreduce(MPI_IN_PLACE, &values.mutable_bytes()[done * size_of(dtype)], count, type, MPI_SUM,
                    MPI_COMM_WORLD);
    }
  }

  void abort(const std::string& message, int status) override {
    // Rank 0 gets a head start, so that an error that all of them met is printed once.
    if (rank_ != 0) std::this_thread::sleep_for(std::chrono::seconds(2));
    std::fprintf(stderr, "%s (rank %d)\n", message.c_str(), rank_);
    MPI_Abort(MPI_COMM_WORLD, status);
  }

 private:
  int started_by_program_ = 0, rank_ = 0, count_ = 1;
};

}  // namespace

std::unique_ptr<Ranks> connect_mpi() { return std::make_unique<MpiRanks>(); }

}  // namespace xtape
