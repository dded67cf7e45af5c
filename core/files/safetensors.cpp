// The safetensors format: a header's length in 8 bytes, the header, and the tensors' bytes end to end.
#include <algorithm>
#include <tuple>

#include <xtape/check.hpp>
#include <xtape/files.hpp>

#include "formats.hpp"
#include "open_file.hpp"

namespace xtape {
namespace detail {
namespace {

constexpr uint64_t max_safetensors_header = 100'000'000;

ElementType type_named(std::string_view name, const std::string& source) {
  using E = ElementType;
  // Never destroyed, so that the destructor of a static may still read files.
  static const auto& types = *new std::map<std::string_view, E>{
      {"F64", {E::floating, 8}},         {"F32", {E::floating, 4}},         {"F16", {E::floating, 2}},
      {"I64", {E::signed_integer, 8}},   {"I32", {E::signed_integer, 4}},   {"I16", {E::signed_integer, 2}},
      {"U64", {E::unsigned_integer, 8}}, {"U32", {E::unsigned_integer, 4}}, {"U16", {E::unsigned_integer, 2}},
      {"I8", {E::signed_integer, 1}},    {"U8", {E::unsigned_integer, 1}},  {"BOOL", {E::boolean, 1}},
      {"BF16", {E::brain_float, 2}}};
  if (!types.contains(name)) fail(ErrorCode::data, source, "the dtype \"{:.20}\" is not supported", name);
  return types.at(name);
}

struct Placed {
  uint64_t begin, end;
  std::string name;
  ElementType type;
  Shape shape;
};

struct Contents {
  std::vector<Placed> tensors;  // in the file's order
  std::map<std::string, std::string> metadata;
};

void read_exactly(const OpenFile& file, std::span<std::byte> into) {
  if (file.read(into) != into.size()) fail(ErrorCode::data, file.name(), "the file is cut off");
}

std::string read_header_text(const OpenFile& file) {
  const uint64_t file_size = file.size();
  uint64_t size = 0;
  read_exactly(file, std::as_writable_bytes(std::span(&size, 1)));
  if (size > max_safetensors_header) {
    fail(ErrorCode::data, file.name(), "not a safetensors file, or its header is past the limit of 100 MB");
  }
  if (size + 8 > file_size) fail(ErrorCode::data, file.name(), "the file is cut off within its header");
  std::string text(size, 0);
  read_exactly(file, std::as_writable_bytes(std::span(text)));
  return text;
}

Placed place(const std::string& name, const StoredTensor& stored, const std::string& file) {
  const std::string source = fmt::format("{}, tensor \"{:.80}\"", file, name);
  if (!stored.has_shape || stored.offsets.size() != 2) {
    fail(ErrorCode::data, source, "expected a shape and two data_offsets");
  }
  Placed placed{stored.offsets[0], stored.offsets[1], name, type_named(stored.dtype, source),
                checked_shape(stored.shape, source)};
  const uint64_t bytes = placed.shape.elements() * placed.type.size;
  if (placed.end < placed.begin || placed.end - placed.begin != bytes) {
    fail(ErrorCode::data, source, "{} {} takes {} bytes, but its offsets are {} and {}", stored.dtype,
         placed.shape, bytes, placed.begin, placed.end);
  }
  return placed;
}

/// Leaves the file at its first tensor.
Contents read_contents(const OpenFile& file) {
  const std::string text = read_header_text(file);
  StoredHeader header = parse_header(text, file.name());
  std::vector<Placed> tensors;
  tensors.reserve(header.tensors.size());
  for (const auto& [name, stored] : header.tensors) tensors.push_back(place(name, stored, file.name()));
  std::sort(tensors.begin(), tensors.end(), [](const Placed& a, const Placed& b) {
    return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
  });
  uint64_t end = 0;
  for (const Placed& tensor : tensors) {
    if (tensor.begin != end) {
      fail(ErrorCode::data, file.name(), "tensor \"{:.80}\" {}: it starts at {}, not {}", tensor.name,
           tensor.begin < end ? "overlaps another" : "comes after a gap", tensor.begin, end);
    }
    end = tensor.end;
  }
  if (const uint64_t held = file.size() - 8 - text.size(); held != end) {
    fail(ErrorCode::data, file.name(), "{}: its tensors take {} bytes, and it holds {}",
         held < end ? "the file is cut off, or its offsets run past the end" : "the file ends in a gap", end,
         held);
  }
  return {std::move(tensors), std::move(header.metadata)};
}

Tensor read_tensor(const OpenFile& file, const Placed& placed) {
  if (placed.type.size == size_of(placed.type.dtype()) && placed.type.kind != ElementType::unsigned_integer) {
    Tensor tensor = empty(placed.shape, placed.type.dtype());
    read_exactly(file, tensor.mutable_bytes());
    return tensor;
  }
  PackedArray packed{placed.type, placed.shape, std::vector<std::byte>(placed.end - placed.begin)};
  read_exactly(file, packed.bytes);
  return packed.unpack();
}

}  // namespace
}  // namespace detail

SafetensorsHeader read_safetensors_header(const std::filesystem::path& path) {
  detail::Contents contents = detail::read_contents(detail::OpenFile(path));
  SafetensorsHeader header{{}, std::move(contents.metadata)};
  for (const detail::Placed& tensor : contents.tensors) header.shapes[tensor.name] = tensor.shape;
  return header;
}

Safetensors read_safetensors(const std::filesystem::path& path) {
  const detail::OpenFile file(path);
  detail::Contents contents = detail::read_contents(file);
  double bytes = 0;
  for (const detail::Placed& t : contents.tensors) bytes += t.shape.elements() * size_of(t.type.dtype());
  detail::check_fits_memory(bytes, file.name());
  Safetensors read{{}, std::move(contents.metadata)};
  for (const detail::Placed& t : contents.tensors) read.tensors[t.name] = detail::read_tensor(file, t);
  return read;
}

void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                       const std::map<std::string, std::string>& metadata) {
  std::vector<std::pair<std::string, Tensor>> ordered(tensors.begin(), tensors.end());
  for (const auto& [name, tensor] : ordered) {
    require(tensor.defined(), "write_safetensors", "the tensor \"{}\" is undefined", name);
    require(name != detail::metadata_key, "write_safetensors", "no tensor may be named {}", name);
  }
  // The wide ones go first, so that all are aligned for readers that map the file.
  std::stable_partition(ordered.begin(), ordered.end(),
                        [](auto& t) { return size_of(t.second.dtype()) == 8; });
  detail::StoredHeader header{{}, metadata};
  uint64_t end = 0;
  for (const auto& [name, tensor] : ordered) {
    const char* dtype = tensor.dtype() == DType::int64     ? "I64"
                        : tensor.dtype() == DType::float64 ? "F64"
                                                           : "F32";
    header.tensors[name] = {
        dtype, {tensor.shape().begin(), tensor.shape().end()}, {end, end + tensor.bytes().size()}};
    end += tensor.bytes().size();
  }
  std::string text = detail::format_header(header);
  text.append(-text.size() % 8, ' ');
  const uint64_t size = text.size();
  require(size <= detail::max_safetensors_header, "write_safetensors",
          "the header is past the limit of 100 MB");
  detail::replace_file(path, [&](const Sink& out) {
    out(detail::as_text(std::as_bytes(std::span(&size, 1))));
    out(text);
    for (const auto& entry : ordered) out(detail::as_text(entry.second.bytes()));
  });
}

}  // namespace xtape
