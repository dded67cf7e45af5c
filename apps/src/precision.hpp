#pragma once

#include <string>

#include <xtape/runtime.hpp>

#include "commands.hpp"
#include "console.hpp"

namespace xtape::cli {

/// Says so if the precision that was asked for will only cost time here.
inline void note_slow_precision(const std::string& name) {
  if (precision_named(name) == Precision::bfloat16 && instruction_set() != "avx512_bf16")
    note("This processor has no avx512_bf16, so --precision bf16 is slower than float32 on it");
}

/// Products have the precision that --precision names, for a scope.
class UsePrecision {
 public:
  explicit UsePrecision(const std::string& name) { set_product_precision(precision_named(name)); }
  ~UsePrecision() { set_product_precision(before_); }
  UsePrecision(const UsePrecision&) = delete;

 private:
  Precision before_ = product_precision();
};

}  // namespace xtape::cli
