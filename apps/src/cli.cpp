// From a command line to a command, and from its outcome to an exit status.
#include <fmt/format.h>

#include <xtape/check.hpp>
#include <xtape/cli.hpp>
#include <xtape/option_spelling.hpp>
#include <xtape/runtime.hpp>

#include "call.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "signals.hpp"

namespace xtape::cli {
namespace {

int perform(Call& call, Ranks* ranks) {
  if (call.threads > 0) set_num_threads(call.threads);
  if (!call.net_file.empty())
    call.run.net = call.summary.net = read_typed_file(call.net_file, "a description");
  call.generate.model = call.model.model;
  if (call.command == "train") return train(call.run, call.session, ranks);
  if (call.command == "resume") return resume(call.session, ranks);
  if (call.command == "eval") eval(call.model);
  if (call.command == "predict") predict(call.model);
  if (call.command == "generate") generate(call.generate);
  if (call.command == "export") export_model(call.model);
  if (call.command == "summary") summary(call.summary);
  if (call.command == "bench") bench(call.bench);
  return 0;
}

}  // namespace

int run(int argc, char** argv, Connect connect) {
  reserve_standard_streams();
  const Signals signals;
  const OptionSpelling as_flags(spell_as_flag);
  std::unique_ptr<Ranks> ranks;
  const auto failed = [&](const std::string& message, int status) {
    if (ranks && ranks->count() > 1) ranks->abort(message, status);
    note(message);
    return status;
  };
  try {
    std::optional<Call> call = parse_call(argc, argv);
    if (!call) return 0;
    check_call(*call);
    if (call->mpi && !connect)
      throw UsageError(
          "this program was built without MPI. Install libopenmpi-dev and openmpi-bin and build xtape again; "
          "in a "
          "main of your own, link xtape::mpi and pass connect_mpi to cli::run");
    if (call->mpi) ranks = connect();
    return perform(*call, ranks.get());
  } catch (const StdoutClosed&) {
    return 0;
  } catch (const UsageError& error) {
    return failed(std::string("xtape: ") + error.what(), 2);
  } catch (const std::filesystem::filesystem_error& error) {
    return failed(fmt::format("E_IO: {}: {}", error.path1().string(), error.code().message()), 1);
  } catch (const std::bad_alloc&) {
    return failed(
        fmt::format("E_CONSTRAINT: out of memory; this process's limit is {} bytes", grouped(memory_limit())),
        1);
  } catch (const std::exception& error) {
    return failed(error.what(), 1);
  }
}

}  // namespace xtape::cli
