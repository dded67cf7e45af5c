// Running a model over queries, a batch at a time.
#pragma once

#include <xtape/model.hpp>

#include "kinds.hpp"

namespace xtape::data {

Queries queries_of(const Model& model, const Table& table, Notes* notes);

/// Calls `visit(first row, predictions)` for each batch in turn, and once even if there are no rows.
void for_each_batch(const Model& model, const Queries& queries,
                    const std::function<void(int64_t, const Tensor&)>& visit);

/// The queries in a file of arrays. A model of text has none: it generates.
Queries queries_of(const Model& model, const DataSource& source, Notes* notes);

}  // namespace xtape::data
