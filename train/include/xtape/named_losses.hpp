// Losses by name, as `xtape train --loss` asks for them, and losses over many batches.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <xtape/loss.hpp>
#include <xtape/scored.hpp>

namespace xtape {

/// A mean over the batch, from outputs and targets.
using Loss = std::function<Tensor(const Tensor& output, const Tensor& target)>;

/// Numbers come standardised, in the outputs' shape. Classes come as int64, with -100 where there is none.
enum class Predicts { numbers, classes };

struct NamedLoss {
  Loss loss;
  Predicts predicts;
  Loss each = {};  // the same before its mean is taken, for weighting; only the built-in ones have it
};

/// It replaces any loss of that name, a built-in one too.
void register_loss(const std::string& name, Loss loss, Predicts predicts = Predicts::numbers);
NamedLoss find_loss(const std::string& name);
std::vector<std::string> loss_names();

/// The loss of several batches as if they were one. Means cannot simply be averaged, since each has a weight
/// of its own, and one loss may be made of several such means: these are its parts.
struct PooledLoss {
  struct Part {
    double total = 0;
    double weight = 0;  // 0 for a sum
    double divisor() const { return weight != 0 ? weight : 1; }
  };
  pool::Vector<Part> parts;

  static PooledLoss of(const Loss& loss, const Scored& batch);
  void add(const PooledLoss& other);
  double value() const;

  /// As float64 [2 · parts], to store or to send, and back.
  Tensor pack() const;
  static PooledLoss unpack(const Tensor& packed);
};

}  // namespace xtape
