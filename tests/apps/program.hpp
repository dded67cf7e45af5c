// Runs the real program, in a folder of its own.
#pragma once

#include <sys/types.h>

#include <nlohmann/json.hpp>

#include <xtape/files.hpp>

#include "testing.hpp"

namespace xtape::testing {

struct Outcome {
  int status = 0;  // as a shell gives it: 128 and the number of a signal that was fatal
  std::string out, err;

  nlohmann::json json() const;
  /// The status, and every one of `words` on stderr.
  Verdict ended(int expected, const std::vector<std::string>& words = {}) const;
};

/// A shell command in the background, in which `$X` is the program. It is killed if nobody waits for it.
class Process {
 public:
  Process(const TempFolder& folder, const std::string& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void send(int signal) const;
  Outcome wait();

 private:
  TempFolder streams_;
  pid_t id_ = 0;
};

/// A folder that starts with houses.csv: 200 rows of `id`, `area`, `zone` and a `price` that follows from
/// them.
class Workplace : public TempFolder {
 public:
  Workplace();
  Outcome shell(const std::string& command) const { return Process(*this, command).wait(); }
  Outcome xtape(const std::string& arguments) const { return shell("exec $X " + arguments); }
  /// The program must succeed.
  Outcome must(const std::string& arguments) const;
  std::string read(const std::string& name) const { return read_file(path() / name); }
  bool has(const std::string& name) const { return exists(path() / name); }
};

/// Polls for up to a minute.
void wait_until(const std::function<bool()>& condition);
std::vector<std::string> lines_of(const std::string& text);
bool contains(const std::string& text, const std::string& part);

}  // namespace xtape::testing
