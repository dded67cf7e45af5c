// A model file: safetensors, with the description and the encoding in its metadata.
#include "model_file.hpp"

#include <xtape/check.hpp>

#include "encoding_json.hpp"
#include "unicode.hpp"

namespace xtape {

namespace data {
namespace {

constexpr int model_format_version = 1;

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

}  // namespace

std::filesystem::path model_path(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? path / "model.safetensors" : path;
}

}  // namespace data

ModelInfo read_model_info(const std::filesystem::path& path) {
  using namespace data;
  const std::string source = model_path(path).string();
  const SafetensorsHeader header = read_safetensors_header(source);
  std::map<std::string, std::string> rest = header.metadata;
  const auto take = [&](const std::string& key) {
    auto entry = rest.extract("xtape." + key);
    if (!entry) fail(ErrorCode::data, source, "not an xtape model file: its metadata has no xtape.{}", key);
    return std::move(entry.mapped());
  };
  if (const std::string version = take("model_version"); version != std::to_string(model_format_version)) {
    fail(ErrorCode::data, source,
         "the model has format version {}, and this xtape reads version {}; get a newer xtape",
         shown(version), model_format_version);
  }
  Encoding encoding = parse_encoding(take("encoding"), source);
  const std::string dtype = take("dtype");
  if (dtype != "float32" && dtype != "float64")
    fail(ErrorCode::data, source, "the dtype {} is unknown", shown(dtype));
  NetworkPlan plan(take("description"),
                   {encoding.input, encoding.output, dtype == "float64" ? DType::float64 : DType::float32});
  check_tensors(plan, header.shapes, source);
  if (const std::string fault = find_fault(encoding, plan); !fault.empty())
    fail(ErrorCode::data, source, "{}", fault);
  return {std::move(plan), std::move(encoding), std::move(rest)};
}

void write_model(const std::filesystem::path& path, const NetworkPlan& plan, const State& weights,
                 const Encoding& encoding, const std::map<std::string, std::string>& extra) {
  const std::string fault = data::find_fault(encoding, plan);
  require(fault.empty(), "write_model", "{}", fault);
  std::map<std::string, Shape> shapes;
  DType dtype = plan.dtype();  // the network may have been converted since it was planned
  for (const auto& [name, tensor] : weights) {
    shapes[name] = tensor.shape();
    if (tensor.dtype() != DType::int64) dtype = tensor.dtype();
  }
  data::check_tensors(plan, shapes, "write_model");
  std::map<std::string, std::string> metadata = extra;
  metadata["xtape.model_version"] = std::to_string(data::model_format_version);
  metadata["xtape.description"] = plan.description();
  metadata["xtape.dtype"] = to_string(dtype);
  metadata["xtape.encoding"] = data::format_encoding(encoding);
  write_safetensors(path, weights, metadata);
}

void write_model(const std::filesystem::path& path, const Network& network, const Encoding& encoding,
                 const std::map<std::string, std::string>& extra) {
  write_model(path, network.plan(), network.state(), encoding, extra);
}

}  // namespace xtape
