// What layers use to make their parameters and to check their arguments.
#pragma once

#include <string_view>

#include <xtape/tensor.hpp>

namespace xtape {

/// These values as a leaf that gets gradients.
Tensor parameter(const Tensor& values);

/// New parameters. While a description is being planned these three allocate nothing, and give an empty
/// stand-in whose shape has a 0 in front.
Tensor full_parameter(const Shape& shape, double value);
Tensor uniform_parameter(const Shape& shape, double bound);
Tensor normal_parameter(const Shape& shape, double deviation);

/// Whether these values are fit to be stored: all finite, except that a buffer, such as a mask, may hold
/// -inf.
bool is_sound(const Tensor& values, bool is_parameter);

/// Returns `size` if it is 1 to 2147483647, and is E_CONSTRAINT otherwise.
int64_t checked_size(std::string_view operation, std::string_view name, int64_t size);
/// E_CONSTRAINT unless the input is [B, T, D].
void require_sequence(std::string_view operation, const Shape& input);

}  // namespace xtape
