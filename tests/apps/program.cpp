#include "program.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <sstream>
#include <thread>

namespace xtape::testing {

nlohmann::json Outcome::json() const { return nlohmann::json::parse(out); }

Verdict Outcome::ended(int expected, const std::vector<std::string>& words) const {
  const bool said =
      std::all_of(words.begin(), words.end(), [&](const auto& word) { return contains(err, word); });
  return {status == expected && said, fmt::format("status {}, stderr:\n{}", status, err)};
}

Process::Process(const TempFolder& folder, const std::string& command) {
  std::signal(SIGHUP, SIG_DFL);  // under nohup the program would inherit its being ignored
  std::string script = fmt::format("cd '{}'; exec >'{}' 2>'{}'; X='{}'; {}", folder.path().string(),
                                   streams_.write("out", "").string(), streams_.write("err", "").string(),
                                   XTAPE_PROGRAM, command);
  std::string shell = "sh", flag = "-c";
  const std::array<char*, 4> arguments{shell.data(), flag.data(), script.data(), nullptr};
  REQUIRE(posix_spawnp(&id_, "sh", nullptr, nullptr, arguments.data(), environ) == 0);
}

Process::~Process() {
  if (id_ == 0) return;
  send(SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::send(int signal) const { kill(id_, signal); }

Outcome Process::wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(streams_ / "out"),
          read_file(streams_ / "err")};
}

Workplace::Workplace() {
  std::string table = "id,area,zone,price\n";
  for (int i = 0; i < 200; ++i) {
    const double area = 30.5 + i * 37 % 101;
    const int zone = i * i % 7 % 3;
    table += fmt::format("h{},{},{},{}\n", i, area, std::array{"north", "south", "west"}[zone],
                         1000 * area + 40'000 * zone);
  }
  write("houses.csv", table);
}

Outcome Workplace::must(const std::string& arguments) const {
  Outcome outcome = xtape(arguments);
  INFO(arguments);
  REQUIRE(outcome.ended(0));
  return outcome;
}

void wait_until(const std::function<bool()>& condition) {
  for (int i = 0; i < 60'000 && !condition(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  REQUIRE(condition());
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace xtape::testing
