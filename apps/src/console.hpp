// Results go to stdout, everything else to stderr.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <xtape/detail/scoring.hpp>

namespace xtape::cli {

/// Thrown when whoever read stdout has gone, as `head` does: the command then ends quietly.
struct StdoutClosed {};

/// Points any closed standard stream at /dev/null, so that no file opened later takes its place.
void reserve_standard_streams();

void print(std::string_view result);

/// Writes to stderr. A failure is ignored: no run should be lost for want of a listener.
void write_stderr(std::string_view text);

inline void note(const std::string& line) { write_stderr(line + '\n'); }

using recipes::grouped, recipes::Json, recipes::printable, recipes::rounded;

/// With its line end. A number that JSON cannot hold is null.
std::string json_line(const Json& value);

}  // namespace xtape::cli
