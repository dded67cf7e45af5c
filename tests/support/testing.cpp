#include "testing.hpp"

#include <cmath>
#include <cstdlib>
#include <fstream>

#include <xtape/check.hpp>

namespace xtape::testing {

// Property tests draw the same cases every time, unless RC_PARAMS says otherwise.
[[maybe_unused]] static const int seeded = setenv("RC_PARAMS", "seed=1", 0);

std::vector<double> values(const Tensor& tensor) {
  const Tensor wide = detach(tensor).to(DType::float64);
  return {wide.data<double>(), wide.data<double>() + wide.size()};
}

Tensor floats(const std::vector<double>& values, const Shape& shape, DType dtype) {
  return Tensor(values, shape).to(dtype);
}

Verdict near(const Tensor& actual, const std::vector<double>& expected, double tolerance) {
  const std::vector<double> got = values(actual);
  if (got.size() != expected.size()) {
    return {false, fmt::format("{} elements, not {}", got.size(), expected.size())};
  }
  for (size_t i = 0; i < got.size(); ++i) {
    const double a = got[i], e = expected[i];
    const bool same = a == e || (std::isnan(a) && std::isnan(e));
    if (!same && !(std::isfinite(e) && std::abs(a - e) <= tolerance * (1 + std::abs(e)))) {
      return {false, fmt::format("element {} of {} is {}, not {}", i, actual.shape(), a, e)};
    }
  }
  return {true, "near"};
}

Verdict near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) {
    return {false, fmt::format("the shape is {}, not {}", actual.shape(), expected.shape())};
  }
  return near(actual, values(expected), tolerance);
}

Verdict same_bits(const Tensor& a, const Tensor& b) {
  const auto x = a.bytes(), y = b.bytes();
  const bool same = a.shape() == b.shape() && std::equal(x.begin(), x.end(), y.begin(), y.end());
  return {same, same ? "the same bits" : "different bits: " + near(a, b, 0).why};
}

Verdict fails_with(const std::function<void()>& call, const std::vector<std::string>& words) {
  try {
    call();
  } catch (const Error& error) {
    const std::string text = error.what();
    for (const std::string& word : words) {
      if (text.find(word) == std::string::npos) return {false, fmt::format("no '{}' in: {}", word, text)};
    }
    return {true, text};
  }
  return {false, "no error"};
}

std::filesystem::path fixture(const std::string& name) { return std::filesystem::path(XTAPE_TESTS) / name; }

TempFolder::TempFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "xtape-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TempFolder::write(const std::string& name, std::string_view content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

}  // namespace xtape::testing
