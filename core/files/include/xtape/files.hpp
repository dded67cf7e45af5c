// Tensors in files: safetensors, NumPy's .npy and IDX.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/tensor.hpp>

namespace xtape {

/// Takes output a piece at a time.
using Sink = std::function<void(std::string_view)>;

/// Leaves `path` whole or as it was, with its links, owner and permissions. A device, a pipe or an open
/// descriptor is appended to.
void write_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& produce);
void write_file(const std::filesystem::path& path, std::string_view content);
std::string read_file(const std::filesystem::path& path);

/// CRC-32. For several pieces, pass each result on as `so_far`.
uint32_t checksum_of(std::span<const std::byte> bytes, uint32_t so_far = 0);

struct Safetensors {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

/// F16 and BF16 are read as float32; bool and every integer type as int64.
Safetensors read_safetensors(const std::filesystem::path& path);
void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                       const std::map<std::string, std::string>& metadata = {});

/// Adds a checksum of the tensors and the other metadata, under the key xtape.checksum.
void write_sealed(const std::filesystem::path& path, Safetensors content);
/// E_DATA if the content, read from `path`, has such a checksum and does not match it.
void verify_seal(const std::filesystem::path& path, const Safetensors& content);

struct SafetensorsHeader {
  std::map<std::string, Shape> shapes;
  std::map<std::string, std::string> metadata;
};

/// Checks the file as read_safetensors does, but reads no tensor.
SafetensorsHeader read_safetensors_header(const std::filesystem::path& path);

/// Both take gzipped files too, and widen their elements as read_safetensors does.
Tensor read_npy(const std::filesystem::path& path);
Tensor read_idx(const std::filesystem::path& path);
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

/// How a file stores one element.
struct ElementType {
  enum Kind { boolean, signed_integer, unsigned_integer, floating, brain_float };
  Kind kind = floating;
  int size = 4;  // bytes
  bool big_endian = false;

  /// What it is read as.
  DType dtype() const;
};

/// An array whose elements stay as narrow as they were in the file: a byte a pixel, not eight.
struct PackedArray {
  ElementType type;
  Shape shape;
  std::vector<std::byte> bytes;

  Tensor unpack() const;
  /// Only these positions of the first axis.
  Tensor unpack(std::span<const int64_t> rows) const;
};

/// Whether the file, gzipped or not, starts as a .npy or an IDX file does.
bool is_array_file(const std::filesystem::path& path);
/// Reads either format.
PackedArray read_packed_array(const std::filesystem::path& path);

}  // namespace xtape
