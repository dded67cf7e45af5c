#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <xtape/core.hpp>

#include "catch.hpp"

namespace xtape::testing {

/// The elements of a tensor of any dtype.
std::vector<double> values(const Tensor& tensor);
Tensor floats(const std::vector<double>& values, const Shape& shape, DType dtype = DType::float32);

/// An outcome that explains itself when a CHECK on it fails.
struct Verdict {
  bool ok;
  std::string why;
  explicit operator bool() const { return ok; }
  friend std::ostream& operator<<(std::ostream& stream, const Verdict& v) { return stream << v.why; }
};

/// The same shape, and each element within `tolerance * (1 + |expected|)`.
Verdict near(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);
Verdict near(const Tensor& actual, const std::vector<double>& expected, double tolerance = 1e-5);
Verdict same_bits(const Tensor& a, const Tensor& b);
/// The call throws an xtape::Error whose text holds every one of `words`.
Verdict fails_with(const std::function<void()>& call, const std::vector<std::string>& words);

/// A file under tests/.
std::filesystem::path fixture(const std::string& name);

/// A new, empty folder that goes away with this object.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  /// Writes a file into the folder and returns its path.
  std::filesystem::path write(const std::string& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace xtape::testing

/// Ends a case that cannot run on this machine. ctest lists it as skipped.
#define SKIP_WITHOUT(condition, need)     \
  if (!(condition)) {                     \
    WARN("Skipped: it needs " << (need)); \
    return;                               \
  }

/// CHECK_FAILS(x + y, "E_CONSTRAINT", "[2, 3]")
#define CHECK_FAILS(expression, ...) \
  CHECK(::xtape::testing::fails_with([&] { static_cast<void>(expression); }, {__VA_ARGS__}))
