// A module's tensors to and from a map of names.
#include <algorithm>
#include <set>
#include <unordered_map>

#include <xtape/check.hpp>
#include <xtape/detail/name_table.hpp>
#include <xtape/detail/trace.hpp>
#include <xtape/module.hpp>
#include <xtape/tape.hpp>

namespace xtape {
namespace {

/// With a dot after every segment, whole segments can be matched as plain text.
std::string dotted(const std::string& name) { return name.empty() ? name : name + '.'; }

/// One pass from the left, in which the longest match wins. An empty name matches in front, so that a
/// rename can add or remove a prefix.
std::string renamed(const std::string& name, const Renames& renames) {
  std::string result;
  for (const auto& [from, to] : renames) result += from.empty() ? dotted(to) : "";
  for (std::string rest = dotted(name); !rest.empty();) {
    size_t matched = 0;
    std::string replacement = rest.substr(0, rest.find('.') + 1);
    const size_t segment = replacement.size();
    for (const auto& [from, to] : renames) {
      if (dotted(from).size() <= matched || !rest.starts_with(dotted(from))) continue;
      matched = dotted(from).size();
      replacement = dotted(to);
    }
    result += replacement;
    rest.erase(0, std::max(matched, segment));
  }
  return result.substr(0, result.size() - 1);
}

State renamed(std::string_view operation, const State& state, const Renames& renames) {
  State result;
  for (const auto& [name, tensor] : state) {
    const auto [entry, is_new] = result.emplace(renamed(name, renames), tensor);
    require(is_new, operation, "the renames give two tensors the name {}; one is {}", entry->first, name);
  }
  return result;
}

bool fits(const Tensor& given, const Tensor& own) {
  return given.defined() && given.shape() == own.shape() &&
         (given.dtype() == DType::int64) == (own.dtype() == DType::int64);
}

std::string kind_of(const Tensor& t) {
  return t.defined() ? fmt::format("{} {}", t.dtype(), t.shape()) : "an undefined tensor";
}

bool same_values(const Tensor& a, const Tensor& b) { return trace::same_bits(a, b.to(a.dtype())); }

/// Which given tensor goes into which of the module's, and what is left over.
struct Match {
  Match(const Module& module, State given) {
    const Members own = Members::of(module);
    for (const auto& entry : own.tensors) {
      if (auto node = given.extract(entry.name)) pair_up(entry, node.mapped());
    }
    // Only now, since either name of a tied tensor will do.
    for (const auto& entry : own.tensors) {
      if (!named.contains(entry.tensor->identity())) report.missing.push_back(entry.name);
    }
    for (const auto& [name, tensor] : given) report.unexpected.push_back(name);
  }

  void pair_up(const Members::TensorEntry& own, const Tensor& given) {
    const Tensor& target = *own.tensor;
    named.insert(target.identity());
    if (!fits(given, target)) {
      return reject(own.name, fmt::format("expected {}, got {}", kind_of(target), kind_of(given)));
    }
    const auto [copy, is_new] = copies.try_emplace(target.identity(), target, given);
    if (!is_new && !same_values(copy->second.second, given)) {
      reject(own.name, "it is tied to a tensor that was given other values");
    }
  }

  void reject(const std::string& name, const std::string& reason) {
    report.misshapen.push_back(name);
    reasons.push_back(fmt::format("{} ({})", name, reason));
  }

  std::string complaint() const {
    const auto part = [](const char* title, const std::vector<std::string>& names) {
      return names.empty() ? "" : fmt::format("\n  {}: {}", title, detail::listed(names));
    };
    return part("missing", report.missing) + part("unexpected", report.unexpected) +
           part("misshapen", reasons);
  }

  std::unordered_map<const void*, std::pair<Tensor, Tensor>> copies;  // to, from
  std::set<const void*> named;
  LoadReport report;
  std::vector<std::string> reasons;
};

}  // namespace

State Module::state(const StateOptions& options) const {
  State snapshot;
  std::unordered_map<const void*, Tensor> copies;
  for (const auto& entry : Members::of(*this).tensors) {
    Tensor& copy = copies[entry.tensor->identity()];
    if (!copy.defined()) copy = detach(*entry.tensor).clone();
    require(snapshot.emplace(entry.name, copy).second, "state", "two members are named {}", entry.name);
  }
  Renames undo;
  for (const auto& [theirs, ours] : options.rename) undo.emplace_back(ours, theirs);
  return renamed("state", snapshot, undo);
}

LoadReport Module::load_state(const State& given, const LoadOptions& options) {
  const NoGrad unrecorded;
  Match match(*this, renamed("load_state", given, options.rename));
  if (options.strict && !match.report.empty()) {
    fail(ErrorCode::constraint, "load_state",
         "the tensors do not match the module's; use .rename, or .strict = false to load what fits{}",
         match.complaint());
  }
  // Converting can fail for lack of memory, so it comes before any change.
  for (auto& [identity, copy] : match.copies) copy.second = copy.second.to(copy.first.dtype());
  for (const auto& [identity, copy] : match.copies) copy.first.assign(copy.second);
  return match.report;
}

}  // namespace xtape
