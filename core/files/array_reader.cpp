#include <unistd.h>
#include <zlib.h>

#include <xtape/check.hpp>

#include "formats.hpp"

namespace xtape {
namespace detail {

// zlib passes a file through if it is not gzipped.
ArrayReader::ArrayReader(const std::filesystem::path& path)
    : file_(path), file_size_(file_.size()), stream_(gzdopen(::dup(file_.descriptor()), "rb"), gzclose) {
  file_.check(stream_ != nullptr, "open");
}

size_t ArrayReader::fill(void* into, size_t count) {
  const size_t got = gzfread(into, 1, count, stream_.get());
  int status = Z_OK;
  gzerror(stream_.get(), &status);
  file_.check(status != Z_ERRNO, "read");
  if (status == Z_BUF_ERROR) fail(ErrorCode::data, name(), "the gzipped file is cut off");
  if (status != Z_OK) fail(ErrorCode::data, name(), "the gzipped file is damaged");
  return got;
}

std::string ArrayReader::read_some(size_t count) {
  std::string bytes(count, 0);
  bytes.resize(fill(bytes.data(), count));
  return bytes;
}

std::string ArrayReader::read(size_t count) {
  std::string bytes = read_some(count);
  if (bytes.size() < count) fail(ErrorCode::data, name(), "the file is cut off within its header");
  return bytes;
}

PackedArray ArrayReader::read_elements(ElementType type, const Shape& shape) {
  const int64_t size = shape.elements() * type.size;
  const auto refuse = [&](std::string_view fault) {
    fail(ErrorCode::data, name(), "the file {}: the shape {} takes {} bytes", fault, shape, size);
  };
  constexpr int64_t best_compression = 1032;  // of deflate
  if (size / (gzdirect(stream_.get()) ? 1 : best_compression) > file_size_) refuse("is cut off");
  check_fits_memory(static_cast<double>(size), name());
  PackedArray array{type, shape, std::vector<std::byte>(size)};
  if (fill(array.bytes.data(), size) < array.bytes.size()) refuse("is cut off");
  if (!read_some(1).empty()) refuse("holds more than its header declares");
  return array;
}

}  // namespace detail

bool is_array_file(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  const std::string start = detail::ArrayReader(path).read_some(4);
  return detail::starts_npy(start) || detail::starts_idx(start);
}

PackedArray read_packed_array(const std::filesystem::path& path) {
  detail::ArrayReader reader(path);
  const std::string start = reader.read_some(4);
  if (detail::starts_npy(start)) return detail::read_npy_after(start, reader);
  if (detail::starts_idx(start)) return detail::read_idx_after(start, reader);
  fail(ErrorCode::data, reader.name(), "not a .npy or an IDX file");
}

}  // namespace xtape
