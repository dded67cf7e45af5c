// Numbers, text and names as C++ source.
#include <algorithm>
#include <cmath>
#include <limits>

#include <xtape/check.hpp>
#include <xtape/detail/header_code.hpp>

namespace xtape::exporting {
namespace {

/// Keywords, and the lower-case macros and namespaces of the compiler and the C library.
constexpr std::string_view reserved_names =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t "
    "char16_t char32_t class co_await co_return co_yield compl complex concept const const_cast "
    "consteval constexpr constinit continue decltype default delete do double dynamic_cast else enum "
    "errno explicit export extern false float for friend goto i386 if inline int linux long "
    "math_errhandling mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
    "protected public register reinterpret_cast requires return short signed sizeof static "
    "static_assert static_cast std stderr stdin stdout struct switch template this thread_local throw "
    "true try typedef typeid typename typeof union unix unsigned using virtual void volatile wchar_t "
    "while xor xor_eq ";

template <class T>
std::string number_literal(T number) {
  const auto limit = [](const char* name) {
    return fmt::format("std::numeric_limits<{}>::{}()", type_name(dtype_of<T>), name);
  };
  if constexpr (std::is_integral_v<T>) {
    return number == std::numeric_limits<T>::min() ? limit("min") : std::to_string(number);
  } else {
    if (std::isnan(number)) return limit("quiet_NaN");
    if (std::isinf(number)) return (number < 0 ? "-" : "") + limit("infinity");
    return sizeof(T) == 4 ? fmt::format("{:.8e}F", number) : fmt::format("{:.16e}", number);
  }
}

}  // namespace

const char* type_name(DType dtype) {
  return dtype == DType::int64 ? "std::int64_t" : dtype == DType::float64 ? "double" : "float";
}

const char* workspace_member(DType dtype) {
  return dtype == DType::int64 ? "integers" : dtype == DType::float64 ? "doubles" : "floats";
}

std::string Code::add_array(std::string_view type, std::string_view elements) {
  const std::string name = fmt::format("c{}", array_names.size());
  const auto [entry, is_new] = array_names.try_emplace(fmt::format("{}{}", type, elements), name);
  if (is_new)
    constants += fmt::format("alignas(64) inline constexpr {} {}[] = {{{}}};\n", type, name, elements);
  return entry->second;
}

std::string Code::add_numbers(const Tensor& values) {
  std::string listed = values.size() == 0 ? "0" : "";  // C++ has no empty arrays
  detail::with_type(values.dtype(), [&]<class T>(T) {
    for (int64_t i = 0; const T value : std::span(values.data<T>(), values.size()))
      listed += (i++ % 6 == 0 ? "\n    " : " ") + number_literal(value) + ',';
  });
  return add_array(type_name(values.dtype()), listed);
}

std::string Code::add_texts(const std::vector<std::string>& texts) {
  std::string listed;
  for (const std::string& text : texts)
    listed += fmt::format("\n    {{{}, {}}},", text_literal(text), text.size());
  return add_array("std::string_view", listed);
}

std::string text_literal(std::string_view text) {
  std::string literal = "\"";
  for (char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';  // ?? may start a trigraph
    literal += plain ? std::string(1, c) : fmt::format("\\{:03o}", c & 0xFF);
  }
  return literal + '"';
}

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool is_free_identifier(std::string_view name) {
  return !name.empty() && name[0] > '9' && name[0] != '_' &&
         std::all_of(name.begin(), name.end(), is_name_character) &&
         reserved_names.find(fmt::format(" {} ", name)) == std::string_view::npos;
}

}  // namespace xtape::exporting
