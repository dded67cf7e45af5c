#pragma once

#include <filesystem>
#include <string>

#include <xtape/model.hpp>

namespace xtape::data {

/// The model file, given it or its run's folder.
std::filesystem::path model_path(const std::filesystem::path& path);

/// Why the encoding does not suit itself or the network, or "" if it does.
std::string find_fault(const Encoding& encoding, const NetworkPlan& plan);

}  // namespace xtape::data
