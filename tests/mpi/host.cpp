// A program with ideas of its own about MPI, for two ranks. With an argument, it starts and ends MPI itself.
#include <mpi.h>

#include <cstdio>

#include <xtape/check.hpp>
#include <xtape/core.hpp>
#include <xtape/mpi.hpp>

using namespace xtape;

namespace {

bool sums_fail = false;

double sum_of_ranks(Ranks& ranks) {
  const Tensor number = full({}, ranks.rank() + 1);
  ranks.sum(number);
  return number.item();
}

void expect(bool condition, const char* claim) { require(condition, "test", "not so: {}", claim); }

bool gives_error(ErrorCode code, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code() == code;
  }
  return false;
}

void connect_again_and_again() {
  set_num_threads(8);
  for (int round = 0; round < 2; ++round) {
    auto first = connect_mpi();
    const auto second = connect_mpi();
    expect(num_threads() == 4, "the threads are divided once");
    first.reset();
    expect(sum_of_ranks(*second) == 3, "a connection outlives an earlier one");
  }
  expect(num_threads() == 8, "the threads come back");
}

void share_mpi_with_the_host() {
  const auto ranks = connect_mpi();
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  expect(handler == MPI_ERRORS_ARE_FATAL, "the host keeps its error handler");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  sums_fail = true;
  expect(gives_error(ErrorCode::io, [&] { sum_of_ranks(*ranks); }), "a failed sum is an error");
  MPI_Finalize();
  expect(gives_error(ErrorCode::state, [&] { sum_of_ranks(*ranks); }), "a sum after the end is an error");
  expect(gives_error(ErrorCode::state, connect_mpi), "so is a connection");
}

}  // namespace

// MPI's profiling interface lets a program stand in for any call.
int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm ranks) {
  expect(ranks != MPI_COMM_WORLD, "xtape has a communicator of its own");
  return PMPI_Allreduce(from, to, sums_fail ? -1 : count, type, operation, ranks);
}

int main(int argc, char** argv) {
  const bool owns_mpi = argc > 1;
  if (owns_mpi) MPI_Init(&argc, &argv);
  connect_again_and_again();
  if (owns_mpi) share_mpi_with_the_host();
  std::puts("all held");
}
