#pragma once

#include <filesystem>
#include <string>

#include <xtape/model.hpp>

namespace xtape::data {

/// A network whose weights are about to be replaced. The caller's random numbers are not used up on it.
Network blank_network(NetworkPlan plan);

/// A file holds a description and tensors, and nothing else: refuses a network that these would not rebuild.
void require_as_described(const Network& network, std::string_view operation);

/// Why the encoding does not suit itself or the network, or "" if it does.
std::string find_fault(const Encoding& encoding, const NetworkPlan& plan);

}  // namespace xtape::data
