// Reads the files that make_fixtures.py writes.
#pragma once

#include <xtape/files.hpp>
#include <xtape/module.hpp>

#include "testing.hpp"

namespace xtape::testing {

/// From the names in nn.TransformerEncoderLayer to those in EncoderLayer.
inline const Renames encoder_renames = {{"linear1", "feed_forward.up"}, {"linear2", "feed_forward.down"}};

struct PyTorchCase {
  std::string name, description;
  State tensors;

  /// Undefined if the case has none of that name.
  Tensor operator[](const std::string& tensor) const {
    const auto found = tensors.find(name + '/' + tensor);
    return found == tensors.end() ? Tensor() : found->second;
  }

  State folder(const std::string& folder) const {
    const std::string prefix = name + '/' + folder + '/';
    State inside;
    for (const auto& [path, tensor] : tensors) {
      if (path.starts_with(prefix)) inside[path.substr(prefix.size())] = tensor;
    }
    return inside;
  }
};

inline std::map<std::string, PyTorchCase> pytorch_cases(const std::string& file) {
  const Safetensors stored = read_safetensors(fixture("pytorch/" + file));
  std::map<std::string, PyTorchCase> cases;
  for (const auto& [name, description] : stored.metadata) cases[name] = {name, description, stored.tensors};
  return cases;
}

}  // namespace xtape::testing
