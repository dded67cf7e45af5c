#include <xtape/files.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

std::filesystem::path stored(const std::string& name) { return fixture("core/files/fixtures/" + name); }

Tensor read_npy_with(const std::string& header, size_t data_bytes) {
  const std::string opening = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, static_cast<char>(header.size()), 0};
  return read_npy(TempFolder().write("a.npy", opening + header + std::string(data_bytes, '\xFF')));
}

}  // namespace

TEST_CASE("NumPy's files are read in every order and type") {
  CHECK(same_bits(read_npy(stored("fortran.npy")), reshape(arange(24), {2, 3, 4})));
  CHECK(same_bits(read_npy(stored("big_endian.npy")), reshape(arange(-12, 12, DType::int64), {2, 3, 4})));
  CHECK(same_bits(read_npy(stored("big_endian_double.npy")), Tensor({1.5, -1e300}, {2})));
  CHECK(same_bits(read_npy(stored("uint8.npy")), Tensor({0, 128, 255}, {3})));
  CHECK(same_bits(read_npy(stored("bool.npy")), Tensor({1, 0}, {2})));
  CHECK(same_bits(read_npy(stored("half.npy")), Tensor({1.5F, -65504.0F, 0x1p-24F, INFINITY}, {4})));
  CHECK(same_bits(read_npy(stored("scalar.npy")), full({}, 2.5, DType::float64)));
  CHECK_FAILS(read_npy(stored("text.npy")), "E_DATA", "dtype");
}

TEST_CASE("write_npy writes what NumPy writes") {
  const TempFolder folder;
  for (const Tensor& tensor : {randn({3}), randn({2, 0}, DType::float64), randint(-5, 5, {2, 3})}) {
    write_npy(folder / "a.npy", tensor);
    CHECK(same_bits(read_npy(folder / "a.npy"), tensor));
  }
  write_npy(folder / "a.npy", full({}, 2.5, DType::float64));
  CHECK(xtape::read_file(folder / "a.npy") == xtape::read_file(stored("scalar.npy")));
}

TEST_CASE("a bad .npy file is refused") {
  const std::string start = "{'descr': '<u8', 'fortran_order': False, 'shape': ";
  CHECK_FAILS(read_npy_with(start + "(3,), }", 23), "E_DATA", "cut off");
  CHECK_FAILS(read_npy_with(start + "(1000000000000,), }", 8), "E_DATA", "cut off");
  CHECK_FAILS(read_npy_with(start + "(4294967296, 4294967296), }", 0), "E_DATA", "overflows");
  CHECK_FAILS(read_npy_with(start + "(-1,), }", 0), "E_DATA", "shape");
  CHECK_FAILS(read_npy_with(start + "(1,), }", 8), "E_DATA", "does not fit in int64");
  CHECK_FAILS(read_npy(TempFolder().write("a.npy", std::string("\x93NUMPY\2\0\1\0\x10\0", 12))), "E_DATA",
              "1 MiB");
  CHECK_FAILS(read_npy(stored("pixels.idx.gz")), "E_DATA", "not a .npy");
  CHECK_FAILS(read_npy(stored("absent.npy")), "E_IO", "absent.npy");
}

TEST_CASE("IDX files are read, gzipped or not") {
  const TempFolder folder;
  CHECK(same_bits(read_idx(stored("pixels.idx.gz")), Tensor({0, 1, 2, 3, 4, 255}, {2, 3})));
  CHECK(read_idx(folder.write("f", std::string("\0\0\x0D\1\0\0\0\1\x3F\xC0\0\0", 12))).item() == 1.5);
  CHECK(is_array_file(stored("pixels.idx.gz")));
  CHECK_FALSE(is_array_file(folder.write("t.csv", "a,b\n")));

  const PackedArray packed = read_packed_array(stored("pixels.idx.gz"));
  CHECK(packed.bytes.size() == 6);
  CHECK(same_bits(packed.unpack(std::vector<int64_t>{1}), Tensor({3, 4, 255}, {1, 3})));
  CHECK_FAILS(packed.unpack(std::vector<int64_t>{2}), "E_CONSTRAINT", "row 2");
}

TEST_CASE("a gzipped array holds what it declares, no more and no less") {
  CHECK_FAILS(read_idx(stored("bomb.idx.gz")), "E_DATA", "more than its header declares");
  std::string whole = xtape::read_file(stored("pixels.idx.gz"));
  for (size_t size = 4; size < whole.size(); ++size) {  // the newest zlib needs four bytes to know gzip
    CHECK_FAILS(read_idx(TempFolder().write("f.gz", whole.substr(0, size))), "E_DATA", "cut off");
  }
  whole[whole.size() - 6] ^= 1;  // in the checksum
  CHECK_FAILS(read_idx(TempFolder().write("f.gz", whole)), "E_DATA", "damaged");
}
