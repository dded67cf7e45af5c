// NumPy's format: a magic string, a version, a Python dictionary that describes the array, its elements.
#include <algorithm>
#include <charconv>
#include <cstring>

#include <xtape/check.hpp>

#include "formats.hpp"

namespace xtape {
namespace detail {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  std::string text, source;

  [[noreturn]] void refuse(std::string_view key) const {
    fail(ErrorCode::data, source, "the .npy header has no valid '{}'", key);
  }

  /// What follows "'key':".
  std::string_view after(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const size_t at = text.find(label);
    if (at == std::string::npos) refuse(key);
    return std::string_view(text).substr(at + label.size());
  }

  ElementType type() const {
    using E = ElementType;
    // Never destroyed, so that the destructor of a static may still read files.
    static const auto& types = *new std::map<std::string_view, E>{
        {"f2", {E::floating, 2}},         {"f4", {E::floating, 4}},         {"f8", {E::floating, 8}},
        {"i1", {E::signed_integer, 1}},   {"i2", {E::signed_integer, 2}},   {"i4", {E::signed_integer, 4}},
        {"i8", {E::signed_integer, 8}},   {"u1", {E::unsigned_integer, 1}}, {"u2", {E::unsigned_integer, 2}},
        {"u4", {E::unsigned_integer, 4}}, {"u8", {E::unsigned_integer, 8}}, {"b1", {E::boolean, 1}}};
    const std::string_view descr = after("descr").substr(0, 5);  // '<f4'
    if (descr.size() < 5 || descr[0] != '\'' || descr[4] != '\'' || !types.contains(descr.substr(2, 2))) {
      fail(ErrorCode::data, source,
           "its dtype is not supported: save floats, integers or bool, not objects, text, records or complex "
           "numbers");
    }
    E type = types.at(descr.substr(2, 2));
    type.big_endian = descr[1] == '>';
    return type;
  }

  bool fortran_order() const {
    const std::string_view value = after("fortran_order");
    if (!value.starts_with("True") && !value.starts_with("False")) refuse("fortran_order");
    return value.starts_with("True");
  }

  Shape shape() const {
    const char* at = after("shape").data();
    if (*at++ != '(') refuse("shape");
    std::vector<uint64_t> extents;
    while (*at != ')') {
      const auto [end, error] = std::from_chars(at, text.data() + text.size(), extents.emplace_back());
      if (error != std::errc()) refuse("shape");
      at = end + (*end == 'L');  // Python 2
      at += *at == ',';
    }
    return checked_shape(extents, source);
  }
};

NpyHeader read_npy_header(std::string_view start, ArrayReader& reader) {
  const std::string opening = starts_npy(start) ? std::string(start) + reader.read(4) : "";
  if (!opening.starts_with(npy_magic)) fail(ErrorCode::data, reader.name(), "not a .npy file");
  const int version = static_cast<uint8_t>(opening[npy_magic.size()]);
  if (version < 1 || version > 3) fail(ErrorCode::data, reader.name(), ".npy version {} is unknown", version);
  const std::string length = reader.read(version == 1 ? 2 : 4);
  uint32_t size = 0;
  std::memcpy(&size, length.data(), length.size());
  if (size > 1 << 20) fail(ErrorCode::data, reader.name(), "the .npy header is past the limit of 1 MiB");
  std::string text = reader.read(size);
  std::erase(text, ' ');
  std::replace(text.begin(), text.end(), '"', '\'');
  return {std::move(text), reader.name()};
}

void make_row_major(PackedArray& array) {
  std::vector<std::byte> ordered(array.bytes.size());
  const int64_t size = array.type.size;
  for (int64_t stored = 0; stored * size < std::ssize(ordered); ++stored) {
    int64_t rest = stored, place = 0;
    for (int64_t extent : array.shape) place = place * extent + rest % extent, rest /= extent;
    std::copy_n(&array.bytes[stored * size], size, &ordered[place * size]);
  }
  array.bytes = std::move(ordered);
}

}  // namespace

bool starts_npy(std::string_view start) { return start == npy_magic.substr(0, 4); }

PackedArray read_npy_after(std::string_view start, ArrayReader& reader) {
  const NpyHeader header = read_npy_header(start, reader);
  PackedArray array = reader.read_elements(header.type(), header.shape());
  if (header.fortran_order()) make_row_major(array);
  return array;
}

}  // namespace detail

Tensor read_npy(const std::filesystem::path& path) {
  detail::ArrayReader reader(path);
  return detail::read_npy_after(reader.read_some(4), reader).unpack();
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  std::string extents;
  for (int64_t extent : tensor.shape()) extents += fmt::format("{},", extent);
  std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  tensor.dtype() == DType::int64 ? 'i' : 'f', size_of(tensor.dtype()), extents);
  constexpr size_t before_header = 10, alignment = 64;
  header.append(-(before_header + header.size() + 1) % alignment, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8)};
  write_file(path, [&](const Sink& out) {
    out(std::string(detail::npy_magic) + version_and_length + header);
    out(detail::as_text(tensor.bytes()));
  });
}

}  // namespace xtape
