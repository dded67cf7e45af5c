#pragma once

#include <string>

#include <xtape/tensor.hpp>

namespace xtape {

/// The processes that share one training run: all that `fit` knows of them. <xtape/mpi.hpp> has the real one.
class Ranks {
 public:
  virtual ~Ranks() = default;

  virtual int rank() const = 0;
  virtual int count() const = 0;
  /// Replaces the values, on every rank, by their sum over the ranks.
  virtual void sum(const Tensor& values) = 0;
  /// Reports an error and ends every rank, since the others may be waiting for this one.
  virtual void abort(const std::string& message, int status) = 0;
};

}  // namespace xtape
