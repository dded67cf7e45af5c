#include <xtape/files.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

std::string with_length(const std::string& header, const std::string& data = "") {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), 8) + header + data;
}

Safetensors read_bytes_as_safetensors(const std::string& bytes) {
  return read_safetensors(TempFolder().write("t.safetensors", bytes));
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets,
                  const std::string& dtype = "U8") {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets +
         "}";
}

Safetensors read_entries(const std::string& entries, size_t data_bytes) {
  return read_bytes_as_safetensors(with_length("{" + entries + "}", std::string(data_bytes, 1)));
}

}  // namespace

TEST_CASE("safetensors keep every dtype, shape and name") {
  const TempFolder folder;
  const std::map<std::string, Tensor> tensors = {{"a", randn({3})},
                                                 {"b \"é\"\n", randn({2, 5}, DType::float64)},
                                                 {"ids", Tensor({INT64_MIN, INT64_MAX}, {2})},
                                                 {"scalar", full({}, 2.5)},
                                                 {"empty", zeros({0, 4})}};
  write_safetensors(folder / "t", tensors, {{"note", "<\"\\>"}});
  const Safetensors read = read_safetensors(folder / "t");
  CHECK(read.tensors.size() == tensors.size());
  for (const auto& [name, tensor] : tensors) CHECK(same_bits(read.tensors.at(name), tensor));
  CHECK(read.metadata.at("note") == "<\"\\>");
  CHECK(read_safetensors_header(folder / "t").shapes.at("empty") == Shape{0, 4});
  CHECK_FAILS(write_safetensors(folder / "t", {{"\xFF", ones({1})}}), "E_CONSTRAINT", "UTF-8");
  CHECK_FAILS(write_safetensors(folder / "t", {{"w", Tensor()}}), "E_CONSTRAINT", "undefined");
}

TEST_CASE("narrow types from PyTorch are widened") {
  const auto [tensors, metadata] = read_safetensors(fixture("core/files/fixtures/torch.safetensors"));
  CHECK(same_bits(tensors.at("half"), Tensor({1.5F, -0.25F}, {2})));
  CHECK(same_bits(tensors.at("brain"), Tensor({3.0F, -0x1p100F}, {2})));
  CHECK(same_bits(tensors.at("bytes"), Tensor({-128, 127}, {2})));
  CHECK(same_bits(tensors.at("flags"), Tensor({1, 0}, {2})));
  CHECK(same_bits(tensors.at("scalar"), full({}, 7, DType::float64)));
  CHECK(tensors.at("empty").shape() == Shape{0, 3});
  CHECK(metadata.at("format") == "pt");
}

TEST_CASE("safetensors data need not be aligned") {
  const std::string header =
      "{" + entry("a", "[1]", "[0,1]") + "," + entry("b", "[1]", "[1,5]", "F32") + "} ";
  const Safetensors read = read_bytes_as_safetensors(with_length(header, std::string("\7\0\0\xC0\x3F", 5)));
  CHECK(read.tensors.at("a").item() == 7);
  CHECK(read.tensors.at("b").item() == 1.5);
}

TEST_CASE("a safetensors header that lies is refused") {
  const std::string first = entry("a", "[4]", "[0,4]") + ",";
  CHECK_FAILS(read_entries(entry("a", "[1000000000000]", "[0,1000000000000]"), 4), "E_DATA", "past the end");
  CHECK_FAILS(read_entries(first + entry("b", "[4]", "[2,6]"), 6), "E_DATA", "overlaps");
  CHECK_FAILS(read_entries(first + entry("b", "[4]", "[5,9]"), 9), "E_DATA", "gap");
  CHECK_FAILS(read_entries(entry("a", "[4]", "[0,4]"), 5), "E_DATA", "gap");
  CHECK_FAILS(read_entries(first + entry("a", "[4]", "[0,4]"), 4), "E_DATA", "repeated");
  CHECK_FAILS(read_entries(entry("a", "[4294967296,4294967296]", "[0,0]"), 0), "E_DATA", "overflows");
  CHECK_FAILS(read_entries(entry("a", "[0,4294967296,4294967296]", "[0,0]"), 0), "E_DATA", "overflows");
  CHECK_FAILS(read_entries(entry("a", "[3]", "[0,4]"), 4), "E_DATA", "takes 3 bytes");
  CHECK_FAILS(read_entries(entry("a", "[-1]", "[0,4]"), 4), "E_DATA", "wrong kind");
  CHECK_FAILS(read_entries(entry("a", "[1,1,1,1,1,1,1,1,1]", "[0,1]"), 1), "E_DATA", "8 axes");
  CHECK_FAILS(read_entries(entry("a", "[1]", "[0,1]", "F8_E4M3"), 1), "E_DATA", "F8_E4M3");
  CHECK_FAILS(read_entries("\"a\":", 0), "E_DATA", "not JSON");
}

TEST_CASE("a safetensors header has limits") {
  CHECK_FAILS(read_bytes_as_safetensors(std::string("\x01\xE1\xF5\x05\0\0\0\0", 8)), "E_DATA", "100 MB");
  CHECK_FAILS(read_entries(R"("a":{"more":)" + std::string(100, '['), 0), "E_DATA", "64 deep");
}

TEST_CASE("safetensors cut off at any byte are refused") {
  const std::string whole = xtape::read_file(fixture("core/files/fixtures/torch.safetensors"));
  for (size_t size = 0; size < whole.size(); size += 3) {
    CHECK_FAILS(read_bytes_as_safetensors(whole.substr(0, size)), "E_DATA", "cut off");
  }
}
