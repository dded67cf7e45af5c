#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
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

TEST_CASE("a write ends as the shell's would: through dangling links, hard links and open descriptors") {
  const TempFolder folder;
  fs::create_symlink("later", folder / "dangling");
  write_file(folder / "dangling", "first, and long");
  CHECK(fs::is_symlink(folder / "dangling"));
  fs::create_hard_link(folder / "later", folder / "twin");
  write_file(folder / "twin", "second");
  CHECK(xtape::read_file(folder / "later") == "second");

  const int log = ::open((folder / "later").c_str(), O_WRONLY | O_APPEND);
  write_file("/dev/fd/" + std::to_string(log), ", third");
  ::close(log);
  CHECK(xtape::read_file(folder / "later") == "second, third");

  fs::create_symlink("circle", folder / "circle");
  CHECK_FAILS(write_file(folder / "circle", ""), "E_IO");
}

TEST_CASE("a write respects owners and permissions") {
  const TempFolder folder;
  fs::permissions(folder.path(), fs::perms::all);
  const fs::path locked = folder.write("locked", "old"), shared = folder.write("shared", "old");
  fs::permissions(locked, fs::perms(0444));
  fs::permissions(shared, fs::perms(0666));
  const auto owner_of = [](const fs::path& path) {
    struct stat status {};
    ::stat(path.c_str(), &status);
    return status.st_uid;
  };
  // Root may write anything, so it acts as nobody for a while.
  const uid_t self = ::geteuid(), nobody = 65534;
  if (self == 0) ::setfsuid(nobody);
  CHECK_FAILS(write_file(locked, "new"), "E_IO", "denied");
  CHECK_NOTHROW(write_file(shared, "new"));
  CHECK_NOTHROW(write_file(folder / "theirs", "old"));
  ::setfsuid(self);
  write_file(folder / "theirs", "new");
  CHECK(xtape::read_file(locked) + xtape::read_file(shared) == "oldnew");
  CHECK(owner_of(shared) == self);
  CHECK(owner_of(folder / "theirs") == (self == 0 ? nobody : self));
}
