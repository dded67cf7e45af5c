// Results go to stdout, everything else to stderr.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include <xtape/numerals.hpp>

namespace xtape::cli {

/// Thrown when whoever read stdout has gone, as `head` does: the command then ends quietly.
struct StdoutClosed {};

/// Points any closed standard stream at /dev/null, so that no file opened later takes its place.
void reserve_standard_streams();

void print(std::string_view result);

/// Writes to stderr. A failure is ignored: no run should be lost for want of a listener.
void write_stderr(std::string_view text);

inline void note(const std::string& line) { write_stderr(line + '\n'); }

using detail::grouped;

/// Four significant digits, and no exponent for everyday magnitudes.
std::string rounded(double value);

/// A user's text on one line, with nothing that a terminal would obey.
std::string printable(std::string text);

using Json = nlohmann::ordered_json;
/// With its line end. A number that JSON cannot hold is null.
std::string json_line(const Json& value);

}  // namespace xtape::cli
