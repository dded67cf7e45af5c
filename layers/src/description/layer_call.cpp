// The arguments of one call in a description: binding them, and reading them.
#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/detail/name_table.hpp>

#include "description.hpp"

namespace xtape {
namespace {

const Literal& argument_of(const LayerCall& call, std::string_view name) {
  for (const auto& [keyword, value] : call.arguments) {
    if (keyword == name) return value;
  }
  fail(ErrorCode::constraint, call.operation, "its registered signature has no argument {}", name);
}

template <class T>
const T& argument_as(const LayerCall& call, std::string_view name, const char* kind) {
  const Literal& value = argument_of(call, name);
  if (const T* typed = std::get_if<T>(&value)) return *typed;
  fail(ErrorCode::syntax, call.operation, "{} must be {}, got {}", name, kind, detail::to_text(value));
}

}  // namespace

int64_t LayerCall::integer(std::string_view name) const {
  return argument_as<int64_t>(*this, name, "an integer");
}

double LayerCall::number(std::string_view name) const {
  const auto* whole = std::get_if<int64_t>(&argument_of(*this, name));
  return whole ? static_cast<double>(*whole) : argument_as<double>(*this, name, "a number");
}

bool LayerCall::flag(std::string_view name) const { return argument_as<bool>(*this, name, "True or False"); }

const std::string& LayerCall::text(std::string_view name) const {
  return argument_as<std::string>(*this, name, "text in quotes");
}

bool LayerCall::is_none(std::string_view name) const {
  return std::holds_alternative<std::monostate>(argument_of(*this, name));
}

int64_t LayerCall::width() const {
  require(input.size() >= 2, operation, "expected an input with an axis of features after the batch, got {}",
          input);
  return checked_size(operation, "the input's width", input.back());
}

void LayerCall::set_width(int64_t width) {
  output[-1] = checked_size(operation, "the output's width", width);
  sets_width = true;
}

InnerLayer LayerCall::layer(size_t index, const Shape& layer_input) const {
  require(index < layer_count, operation, "it needs at least {} layers, but was given {}", index + 1,
          layer_count);
  return make_inner(index, layer_input, false);
}

void LayerCall::chain_into(Sequential& container) {
  for (size_t index = 0; index < layer_count; ++index) {
    InnerLayer next = make_inner(index, output, index > 0);
    container.add(std::move(next.name), std::move(next.module));
    output = next.output;
  }
}

LayerCall detail::bind_arguments(const Call& call, const LayerKind& kind) {
  std::vector<std::string> keywords;
  keywords.reserve(kind.signature.arguments.size());
  for (const Argument& declared : kind.signature.arguments) keywords.push_back(declared.keyword);
  const size_t count = keywords.size();
  keywords.emplace_back("name");

  std::vector<std::optional<Literal>> values(count + 1);
  bool by_keyword = false;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const auto& [keyword, value, place] = call.arguments[i];
    if (by_keyword && keyword.empty()) fail_at(place, "an argument without a keyword follows one with");
    by_keyword = !keyword.empty();
    const size_t slot = by_keyword ? std::ranges::find(keywords, keyword) - keywords.begin() : i;
    if (!by_keyword && slot >= count) fail_at(place, "too many arguments for " + kind.text);
    if (slot > count) fail_at(place, call.name + ": " + unknown("argument", keyword, keywords));
    if (values[slot]) fail_at(place, fmt::format("{}: {} is given twice", call.name, keyword));
    values[slot] = value;
  }

  LayerCall bound;
  bound.operation = call.name;
  for (size_t slot = 0; slot < count; ++slot) {
    const auto& value = values[slot] ? values[slot] : kind.signature.arguments[slot].value;
    if (!value)
      fail_at(call.place, fmt::format("the argument {} is missing from {}", keywords[slot], kind.text));
    bound.arguments.emplace_back(keywords[slot], *value);
  }
  return bound;
}

}  // namespace xtape
