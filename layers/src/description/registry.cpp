#include <xtape/registry.hpp>

#include <map>
#include <mutex>

#include <xtape/check.hpp>

#include "layer_table.hpp"
#include "suggest.hpp"

namespace xtape {
namespace {

using detail::LayerKind;

struct LayerTable {
  LayerTable() {
    detail::list_built_in_layers(
        [&](const std::string& text, LayerMaker make) { add(text, std::move(make), true); });
  }

  void add(std::string_view text, LayerMaker make, bool built_in) {
    const detail::Call signature = detail::parse_signature(text);
    auto& kind = kinds[signature.name];
    require(!kind || !kind->built_in, "register_layer", "{} is built in; choose another name",
            signature.name);
    kind = std::make_shared<LayerKind>(LayerKind{std::string(text), signature, std::move(make), built_in});
  }

  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const LayerKind>> kinds;
};

LayerTable& layer_table() {
  static LayerTable table;
  return table;
}

}  // namespace

void detail::register_maker(std::string_view signature, LayerMaker maker) {
  const std::lock_guard lock(layer_table().mutex);
  layer_table().add(signature, std::move(maker), false);
}

std::vector<std::string> layer_signatures() {
  const std::lock_guard lock(layer_table().mutex);
  std::vector<std::string> all;
  for (const auto& [name, kind] : layer_table().kinds) all.push_back(kind->text);
  return all;
}

std::shared_ptr<const LayerKind> detail::find_layer_kind(const std::string& name, Place place) {
  const std::lock_guard lock(layer_table().mutex);
  const auto& kinds = layer_table().kinds;
  if (const auto found = kinds.find(name); found != kinds.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(kinds.size());
  for (const auto& [other, kind] : kinds) known.push_back(other);
  fail_at(place, fmt::format("{}\nIf it is a layer of your own, use a program that first calls "
                             "register_layer(\"{}\", ...).",
                             unknown("layer", name, known), name));
}

}  // namespace xtape
