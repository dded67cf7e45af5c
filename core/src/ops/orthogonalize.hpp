#pragma once

#include <xtape/update.hpp>

namespace xtape {

/// Muon's iteration on a matrix whose norm is at most 1. It brings every singular value near 1, and keeps the
/// singular vectors. Nothing here checks or records.
Tensor orthogonalized(const Tensor& x, const MuonStep& step);

}  // namespace xtape
