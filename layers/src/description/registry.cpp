#include <xtape/registry.hpp>

#include <xtape/detail/name_table.hpp>

#include "description.hpp"

namespace xtape {
namespace {

using detail::LayerKind;
using LayerTable = detail::NameTable<std::shared_ptr<const LayerKind>>;

std::shared_ptr<const LayerKind> layer_kind(std::string_view text, LayerMaker make, bool built_in) {
  return std::make_shared<LayerKind>(
      LayerKind{std::string(text), detail::parse_signature(text), std::move(make), built_in});
}

LayerTable::Entries built_in_layers() {
  LayerTable::Entries all;
  detail::list_built_in_layers([&](const std::string& text, LayerMaker make) {
    const auto kind = layer_kind(text, std::move(make), true);
    all[kind->signature.name] = kind;
  });
  return all;
}

LayerTable& layer_table() {
  static auto* table =
      new LayerTable("layer", built_in_layers());  // never freed: static destructors may use it
  return *table;
}

}  // namespace

void detail::register_maker(std::string_view signature, LayerMaker maker) {
  const auto kind = layer_kind(signature, std::move(maker), false);
  layer_table().add(kind->signature.name, kind);
}

std::vector<std::string> layer_signatures() {
  std::vector<std::string> all = layer_table().names();
  for (std::string& name : all) name = layer_table().at(name)->text;
  return all;
}

std::shared_ptr<const LayerKind> detail::find_layer_kind(const std::string& name, Place place) try {
  return layer_table().at(name);
} catch (const Error& unknown_name) {
  fail_at(place, unknown_name.message());
}

}  // namespace xtape
