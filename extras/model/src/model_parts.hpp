// What the sources of Model share.
#pragma once

#include <filesystem>
#include <string>

#include <xtape/detail/queries.hpp>
#include <xtape/model.hpp>

namespace xtape::data {

/// A network whose weights are about to be replaced. The caller's random numbers are not used up on it.
Network blank_network(NetworkPlan plan);

/// A file holds a description and tensors, and nothing else: refuses a network that these would not rebuild.
void require_as_described(const Network& network, std::string_view operation);

/// Why the encoding does not suit itself or the network, or "" if it does.
std::string find_fault(const Encoding& encoding, const NetworkPlan& plan);

// Running a model over queries, a batch at a time.

Queries queries_of(const Model& model, const Table& table, Notes* notes);

/// Calls `visit(first row, predictions)` for each batch in turn, and once even if there are no rows.
void for_each_batch(const Model& model, const Queries& queries,
                    const std::function<void(int64_t, const Tensor&)>& visit);

/// The queries in a file of arrays. A model of text has none: it generates.
Queries queries_of(const Model& model, const DataSource& source, Notes* notes);

}  // namespace xtape::data
