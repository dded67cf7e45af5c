#pragma once

#include <xtape/pool.hpp>
#include <xtape/sparse.hpp>

// How a backward pass hands gradients to a leaf.
namespace xtape {

/// Adds in place where nothing else can see the sum, which may be undefined at first.
void add_to(Tensor& sum, Tensor&& term);
/// Makes sure that a change to this gradient changes no other.
Tensor unshared(Tensor gradient);

/// Adds to the leaf's gradient one of its whole shape, which may be undefined, and any number of sparse ones.
/// It stays sparse only if all are.
void add_to_leaf(const Tensor& leaf, Tensor whole, pool::Vector<SparseGradient> parts);

}  // namespace xtape
