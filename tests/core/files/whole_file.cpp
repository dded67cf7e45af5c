#include <sys/resource.h>
#include <csignal>

#include <xtape/files.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;
namespace fs = std::filesystem;

TEST_CASE("a write that fails leaves the old file, and nothing else") {
  const TempFolder folder;
  const fs::path path = folder.write("f", "old");
  const auto give_up = [](const Sink& out) {
    out("half");
    throw Error(ErrorCode::data, "gave up");
  };
  CHECK_FAILS(write_file(path, give_up), "gave up");

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full_disk{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full_disk);
  const Verdict refused = fails_with(
      [&] {
        write_safetensors(path, {{"w", ones({100})}});
      },
      {"E_IO", path.string()});
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  CHECK(refused);

  CHECK(xtape::read_file(path) == "old");
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
  CHECK_FAILS(write_file(folder / "absent/f", "new"), "E_IO", "absent/f");
  CHECK_FAILS(write_file(folder.path(), "new"), "E_IO");
}

TEST_CASE("a write keeps links and permissions") {
  const TempFolder folder;
  const fs::path path = folder.write("private", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder / "link");
  write_file(folder / "link", "new");
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(xtape::read_file(path) == "new");
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}
