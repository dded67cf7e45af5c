// A model file: safetensors, with the description and the encoding in its metadata.
#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/detail/queries.hpp>
#include <xtape/detail/text.hpp>

#include "model_parts.hpp"

namespace xtape {

namespace data {
namespace {

constexpr int model_format_version = 2;
constexpr const char* version_key = "xtape.model_version";

using Metadata = std::map<std::string, std::string>;
/// For each later name of a tied tensor, its first name.
using Ties = std::map<std::string, std::string>;

void check_tensors(const NetworkPlan& plan, const std::map<std::string, Shape>& stored,
                   const std::string& source) {
  const std::vector<TensorPlan> planned = plan.tensors();
  for (const TensorPlan& tensor : planned) {
    const auto found = stored.find(tensor.name);
    if (found != stored.end() && found->second == tensor.shape) continue;
    fail(ErrorCode::data, source,
         "the description does not match the stored tensors: it needs {} {}, which is {}", tensor.name,
         tensor.shape, found == stored.end() ? "missing" : to_string(found->second));
  }
  if (planned.size() != stored.size()) {
    fail(ErrorCode::data, source,
         "the description does not match the stored tensors: it has {}, and the file {}", planned.size(),
         stored.size());
  }
}

void check_soundness(const NetworkPlan& plan, const State& weights, ErrorCode code,
                     const std::string& source) {
  for (const TensorPlan& tensor : plan.tensors()) {
    if (!is_sound(weights.at(tensor.name), tensor.is_parameter))
      fail(code, source, "there is a NaN or an infinity in {}", tensor.name);
  }
}

std::string model_path(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_directory(path, ignored)) return path.string();
  const std::filesystem::path file = path / "model.safetensors";
  if (!exists(file, ignored) && exists(path / "checkpoint.safetensors", ignored))
    fail(ErrorCode::data, path.string(),
         "this run has saved no trained weights yet; if it was stopped, go on with `xtape resume`");
  return file.string();
}

std::string take_entry(Metadata& metadata, const std::string& key, const std::string& source) {
  auto entry = metadata.extract(key);
  if (!entry) fail(ErrorCode::data, source, "not an xtape model file: its metadata has no {}", key);
  return std::move(entry.mapped());
}

void check_version(Metadata metadata, const std::string& source) {
  const std::string version = take_entry(metadata, version_key, source);
  if (version != "1" && version != std::to_string(model_format_version)) {
    fail(ErrorCode::data, source,
         "the model has format version {}, and this xtape reads up to version {}; get a newer xtape",
         shown(version), model_format_version);
  }
}

ModelInfo info_of(SafetensorsHeader header, const std::string& source) {
  Metadata& rest = header.metadata;
  Encoding encoding = parse_encoding(take_entry(rest, "xtape.encoding", source), source);
  const std::string dtype = take_entry(rest, "xtape.dtype", source);
  if (dtype != "float32" && dtype != "float64")
    fail(ErrorCode::data, source, "the dtype {} is unknown", shown(dtype));
  NetworkPlan plan(take_entry(rest, "xtape.description", source),
                   {encoding.input, encoding.output, dtype == "float64" ? DType::float64 : DType::float32});
  check_tensors(plan, header.shapes, source);
  if (const std::string fault = find_fault(encoding, plan); !fault.empty())
    fail(ErrorCode::data, source, "{}", fault);
  for (const char* key : {version_key, "xtape.ties", "xtape.checksum"}) rest.erase(key);
  return {std::move(plan), std::move(encoding), std::move(rest)};
}

std::map<std::string, Shape> shapes_of(const State& tensors) {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape();
  return shapes;
}

Ties ties_in(const State& weights) {
  Ties ties;
  std::map<const void*, std::string> first_names;
  for (const auto& [name, tensor] : weights) {
    const auto [first, is_new] = first_names.try_emplace(tensor.identity(), name);
    if (!is_new) ties[name] = first->second;
  }
  return ties;
}

void restore_ties(Network& network, const std::string& text, const std::string& source) try {
  std::map<std::string, Tensor*> tensors;
  for (const auto& entry : Members::of(network).tensors) tensors[entry.name] = entry.tensor;
  for (const auto& [name, first] : nlohmann::json::parse(text).get<Ties>())
    *tensors.at(name) = *tensors.at(first);
} catch (const std::exception&) {
  fail(ErrorCode::data, source, "xtape.ties must pair names of the model's tensors");
}

}  // namespace
}  // namespace data

ModelInfo read_model_info(const std::filesystem::path& path) {
  const std::string source = data::model_path(path);
  SafetensorsHeader header = read_safetensors_header(source);
  data::check_version(header.metadata, source);
  return data::info_of(std::move(header), source);
}

Model Model::load(const std::filesystem::path& path) {
  const std::string source = data::model_path(path);
  const Safetensors file = read_safetensors(source);
  data::check_version(file.metadata, source);
  verify_seal(source, file);
  ModelInfo info = data::info_of({data::shapes_of(file.tensors), file.metadata}, source);
  data::check_soundness(info.plan, file.tensors, ErrorCode::data, source);
  Network network = data::blank_network(std::move(info.plan));
  if (file.metadata.contains("xtape.ties"))
    data::restore_ties(network, file.metadata.at("xtape.ties"), source);
  network.load_state(file.tensors);
  return {std::move(network), std::move(info.encoding)};
}

void write_model(const std::filesystem::path& path, const NetworkPlan& plan, const State& weights,
                 const Encoding& encoding, const std::map<std::string, std::string>& extra) {
  const std::string fault = data::find_fault(encoding, plan);
  require(fault.empty(), "write_model", "{}", fault);
  data::check_tensors(plan, data::shapes_of(weights), "write_model");
  data::check_soundness(plan, weights, ErrorCode::numeric, "write_model");
  DType dtype = plan.dtype();  // the network may have been converted since it was planned
  for (const auto& [name, tensor] : weights)
    if (tensor.dtype() != DType::int64) dtype = tensor.dtype();
  data::Metadata metadata = extra;
  metadata[data::version_key] = std::to_string(data::model_format_version);
  metadata["xtape.description"] = plan.description();
  metadata["xtape.dtype"] = to_string(dtype);
  metadata["xtape.encoding"] = data::format_encoding(encoding);
  metadata["xtape.ties"] = nlohmann::json(data::ties_in(weights)).dump();
  write_sealed(path, {weights, metadata});
}

void write_model(const std::filesystem::path& path, const Network& network, const Encoding& encoding,
                 const std::map<std::string, std::string>& extra) {
  data::require_as_described(network, "write_model");
  write_model(path, network.plan(), network.state(), encoding, extra);
}

}  // namespace xtape
