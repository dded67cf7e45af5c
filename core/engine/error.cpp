#include <fmt/format.h>

#include <xtape/check.hpp>

namespace xtape {
namespace {

std::string_view code_prefix(ErrorCode code) {
  constexpr std::string_view prefixes[] = {
      "E_CONSTRAINT: ", "E_SYNTAX: ", "E_DATA: ", "E_IO: ", "E_NUMERIC: ", "E_STATE: "};
  return prefixes[static_cast<int>(code)];
}

}  // namespace

Error::Error(ErrorCode code, const std::string& message)
    : std::runtime_error(std::string(code_prefix(code)) + message), code_(code) {}

std::string_view Error::message() const { return what() + code_prefix(code_).size(); }

std::string Scope::locate(std::string_view operation) {
  std::string path;
  for (const Scope* scope = innermost_; scope && scope->outer_; scope = scope->outer_) {
    const std::string step = scope->find_(scope->outer_->layer_, scope->layer_);
    if (!step.empty()) path = path.empty() ? step : fmt::format("{}.{}", step, path);
  }
  return path.empty() ? std::string(operation) : fmt::format("{} ({})", path, operation);
}

void detail::raise(ErrorCode code, std::string_view operation, fmt::string_view format,
                   fmt::format_args arguments) {
  const std::string place = Scope::locate(operation);
  throw Error(code, place + (place.empty() ? "" : ": ") + fmt::vformat(format, arguments));
}

}  // namespace xtape
