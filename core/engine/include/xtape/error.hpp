#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace xtape {

enum class ErrorCode { constraint, syntax, data, io, numeric, state };

/// Every error that xtape reports. Its text starts with its code: "E_CONSTRAINT: ...".
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);
  ErrorCode code() const { return code_; }
  /// The text without the code.
  std::string_view message() const;

 private:
  ErrorCode code_;
};

/// Marks a layer as running on this thread, so that an error can say where it happened.
class Scope {
 public:
  /// The dotted path from `outer` down to `inner`, or "" if there is none. Called only to report.
  using PathFinder = std::string (*)(const void* outer, const void* inner);

  Scope(const void* layer, PathFinder find) : layer_(layer), find_(find), outer_(innermost_) {
    innermost_ = this;
  }
  ~Scope() { innermost_ = outer_; }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  /// "n1.up (linear)" for the operation "linear" within that layer; outside any, the operation alone.
  static std::string locate(std::string_view operation);

 private:
  static inline thread_local const Scope* innermost_ = nullptr;
  const void* layer_;
  PathFinder find_;
  const Scope* outer_;
};

}  // namespace xtape
