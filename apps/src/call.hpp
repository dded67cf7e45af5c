#pragma once

#include <optional>

#include <xtape/detail/run_options.hpp>

#include "commands.hpp"

namespace xtape::cli {

/// A parsed command line. Only the options of its own command are filled in.
struct Call {
  std::string command;
  RunOptions run;
  SessionOptions session;
  ModelOptions model;
  GenerateOptions generate;
  SummaryOptions summary;
  BenchOptions bench;
  std::string net_file;
  int threads = 0;
  bool mpi = false;
};

/// Throws UsageError. Gives nothing if the call was answered already, as --help is.
std::optional<Call> parse_call(int argc, char** argv);

/// A short text that someone typed, without its byte-order mark. `what` names it in errors.
std::string read_typed_file(const std::string& path, std::string_view what);

/// Whether a flag on the command line sets aside one in a configuration file: itself, or its alternative.
bool overrides(std::string_view typed, std::string_view configured);

/// Throws UsageError for flags that do not go together.
void check_call(const Call& call);

/// For an OptionSpelling: "--date-format %d/%m/%Y".
std::string spell_as_flag(std::string_view option, std::string_view value);

}  // namespace xtape::cli
