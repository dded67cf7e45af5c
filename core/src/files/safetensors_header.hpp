// The JSON at the start of a safetensors file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <xtape/files.hpp>

namespace xtape::detail {

struct StoredTensor {
  std::string dtype;
  std::vector<uint64_t> shape, offsets;
  bool has_shape = false;
};

struct StoredHeader {
  std::map<std::string, StoredTensor> tensors;
  std::map<std::string, std::string> metadata;
};

inline constexpr std::string_view metadata_key = "__metadata__";

/// Checks the JSON's structure, but not what its numbers mean.
StoredHeader parse_header(const std::string& json, const std::string& source);
std::string format_header(const StoredHeader& header);

}  // namespace xtape::detail
