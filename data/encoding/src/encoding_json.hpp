// An encoding as the JSON that a model file holds.
#pragma once

#include <string>

#include <xtape/encoding.hpp>

namespace xtape::data {

std::string format_encoding(const Encoding& encoding);
Encoding parse_encoding(const std::string& text, const std::string& source);

}  // namespace xtape::data
