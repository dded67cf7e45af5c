#include <xtape/registry.hpp>

#include <xtape/names.hpp>

#include "layer_table.hpp"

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
  // A stored model may name a user's own layer from before these were built in, and must still open.
  const auto yielding = [] {
    return std::set<std::string>{"avg_pool2d",  "conv2d",      "conv_transpose2d",  "decoder_layer",
                                 "global_pool", "group_norm",  "grouped_attention", "llama_layer",
                                 "lstm",        "max_pool2d",  "sequential",        "upsample",
                                 "ensemble",    "linear_path", "number_embedding",  "relative"};
  };
  static auto* table =
      new LayerTable("layer", built_in_layers(), yielding());  // never freed: static destructors may use it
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
