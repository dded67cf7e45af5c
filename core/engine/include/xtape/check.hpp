#pragma once

#include <fmt/core.h>
// The larger header would add half a second to every program's compile, but from 11 on only it has
// fmt::format.
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

#include <xtape/error.hpp>
#include <xtape/shape.hpp>

// Set by an installed xtape, whose libraries work with no other major version.
#ifdef XTAPE_FMT_MAJOR
static_assert(
    FMT_VERSION / 10000 == XTAPE_FMT_MAJOR,
    "xtape was built with another version of fmt: use that one, or build xtape again with this one");
#endif

namespace xtape {

namespace detail {
[[noreturn]] void raise(ErrorCode code, std::string_view operation, fmt::string_view format,
                        fmt::format_args arguments);

template <class T>
struct FormatAsString {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};
}  // namespace detail

/// Throws "CODE: layer (operation): message".
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, std::string_view operation,
                                                 fmt::format_string<const Arguments&...> format,
                                                 const Arguments&... arguments) {
#if FMT_VERSION >= 100000
  detail::raise(code, operation, format.get(), fmt::make_format_args(arguments...));
#else
  detail::raise(code, operation, format, fmt::make_format_args(arguments...));
#endif
}

/// Throws E_CONSTRAINT unless the condition holds. The message is only formatted when it is needed.
template <class... Arguments>
[[gnu::always_inline]] inline void require(bool condition, std::string_view operation,
                                           fmt::format_string<const Arguments&...> format,
                                           const Arguments&... arguments) {
  if (!condition) fail(ErrorCode::constraint, operation, format, arguments...);
}

}  // namespace xtape

template <>
struct fmt::formatter<xtape::Shape> : xtape::detail::FormatAsString<xtape::Shape> {};
template <>
struct fmt::formatter<xtape::DType> : xtape::detail::FormatAsString<xtape::DType> {};

// Keeps <fmt/ranges.h> from offering a second way to print a Shape.
FMT_BEGIN_NAMESPACE
template <class T, class Char>
struct is_range;
template <>
struct is_range<xtape::Shape, char> : std::false_type {};
template <>
struct is_range<const xtape::Shape, char> : std::false_type {};
FMT_END_NAMESPACE
