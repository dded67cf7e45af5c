// Things that users ask for by name, and what to say when a name is wrong.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <xtape/error.hpp>

namespace xtape::detail {

/// `unknown layer "lniear"; did you mean "linear"?`, or the choices if none is near.
std::string unknown(std::string_view kind, std::string_view name, const std::vector<std::string>& known);

/// "a, b, c", cut short if there are very many.
std::string listed(const std::vector<std::string>& names);

/// The layers, optimizers or losses of this program. A user's entry may replace a user's, but no built-in
/// one.
template <class Entry>
class NameTable {
 public:
  using Entries = std::map<std::string, Entry>;

  /// `kind` is what an entry is called: "loss". The built-in names in `yielding` may be taken all the same.
  NameTable(std::string kind, Entries built_in, const std::set<std::string>& yielding = {})
      : kind_(std::move(kind)), entries_(std::move(built_in)) {
    for (const auto& [name, entry] : entries_)
      if (!yielding.contains(name)) built_in_.insert(name);
  }

  void add(const std::string& name, Entry entry) {
    if (built_in_.contains(name))
      throw Error(ErrorCode::constraint,
                  "register_" + kind_ + ": " + name + " is built in; choose another name");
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
  std::set<std::string> built_in_;
  mutable std::mutex mutex_;
  Entries entries_;
};

}  // namespace xtape::detail
