// Things that users ask for by name, and what to say when a name is wrong.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/error.hpp>

namespace xtape::detail {

/// `unknown layer "lniear"; did you mean "linear"?`, or the choices if none is near.
std::string unknown(std::string_view kind, std::string_view name, const std::vector<std::string>& known);

/// "a, b, c", cut short if there are very many.
std::string listed(const std::vector<std::string>& names);

/// The layers, optimizers or losses of this program. A user's entry replaces any other of its name, so that
/// their programs and stored models keep working when that name becomes a built-in one.
template <class Entry>
class NameTable {
 public:
  using Entries = std::map<std::string, Entry>;

  /// `kind` is what an entry is called: "loss".
  NameTable(std::string kind, Entries built_in) : kind_(std::move(kind)), entries_(std::move(built_in)) {}

  void add(const std::string& name, Entry entry) {
    const std::lock_guard lock(mutex_);
    entries_.insert_or_assign(name, std::move(entry));
  }

  Entry at(const std::string& name) const {
    std::unique_lock lock(mutex_);
    if (const auto found = entries_.find(name); found != entries_.end()) return found->second;
    lock.unlock();
    throw Error(ErrorCode::constraint, unknown(kind_, name, names()) +
                                           "\nIf it is your own, use a program that first calls register_" +
                                           kind_ + "(\"" + name + "\", ...).");
  }

  std::vector<std::string> names() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> all;
    all.reserve(entries_.size());
    for (const auto& [name, entry] : entries_) all.push_back(name);
    return all;
  }

 private:
  std::string kind_;
  mutable std::mutex mutex_;
  Entries entries_;
};

}  // namespace xtape::detail
