#include <set>

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>

#include "formats.hpp"

namespace xtape::detail {
namespace {

using Json = nlohmann::json;

/// Takes the JSON as events. A parsed tree would hide repeated names, and could take many times the memory.
class HeaderReader : public Json::json_sax_t {
 public:
  explicit HeaderReader(std::string source) : source_(std::move(source)) {}

  bool start_object(size_t) override { return open(depth_ < 2 || ignoring()); }
  bool start_array(size_t) override {
    if (depth_ == 2 && tensor_ != nullptr && field_ == "shape") tensor_->has_shape = true;
    return open(ignoring() || (depth_ == 2 && list() != nullptr));
  }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool key(std::string& key) override {
    if (depth_ == 1) {
      if (!names_.insert(key).second) refuse(fmt::format("the name \"{:.80}\" is repeated", key));
      name_ = key;
      tensor_ = key == metadata_key ? nullptr : &header.tensors[key];
      fields_.clear();
    } else if (depth_ == 2) {
      if (!fields_.insert(key).second)
        refuse(fmt::format("\"{:.80}\" is repeated in \"{:.80}\"", key, name_));
      field_ = key;
    }
    return true;
  }
  bool string(std::string& text) override {
    if (depth_ == 2 && tensor_ == nullptr) {
      header.metadata[field_] = std::move(text);
    } else if (depth_ == 2 && field_ == "dtype") {
      tensor_->dtype = std::move(text);
    } else {
      expect(ignoring());
    }
    return true;
  }
  bool number_unsigned(uint64_t number) override {
    if (depth_ != 3 || list() == nullptr) return expect(ignoring());
    if (list()->size() <= Shape::max_rank) list()->push_back(number);  // one too many is enough to refuse
    return true;
  }
  bool null() override { return expect(ignoring() || (depth_ == 1 && tensor_ == nullptr)); }
  bool boolean(bool) override { return expect(ignoring()); }
  bool number_integer(int64_t) override { return expect(ignoring()); }
  bool number_float(double, const std::string&) override { return expect(ignoring()); }
  bool binary(Json::binary_t&) override { return expect(false); }
  bool parse_error(size_t position, const std::string&, const Json::exception&) override {
    refuse(fmt::format("it is not JSON, at byte {}", position));
  }

  StoredHeader header;

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    fail(ErrorCode::data, source_, "bad safetensors header: {}", why);
  }
  bool expect(bool fits) const {
    if (!fits) refuse(fmt::format("the entry \"{:.80}\" has a value of the wrong kind", name_));
    return true;
  }
  bool open(bool fits) {
    if (++depth_ > 64) refuse("it is nested past the limit of 64 deep");
    return expect(fits);
  }
  std::vector<uint64_t>* list() const {
    if (tensor_ == nullptr) return nullptr;
    return field_ == "shape" ? &tensor_->shape : field_ == "data_offsets" ? &tensor_->offsets : nullptr;
  }
  /// Within a field that the format does not define.
  bool ignoring() const {
    return depth_ >= 2 && tensor_ != nullptr && field_ != "dtype" && list() == nullptr;
  }

  std::string source_, name_, field_;
  std::set<std::string> names_, fields_;
  StoredTensor* tensor_ = nullptr;
  int depth_ = 0;
};

}  // namespace

StoredHeader parse_header(const std::string& json, const std::string& source) {
  HeaderReader reader(source);
  Json::sax_parse(json, &reader);
  return std::move(reader.header);
}

std::string format_header(const StoredHeader& header) {
  Json json = Json::object();
  if (!header.metadata.empty()) json[std::string(metadata_key)] = header.metadata;
  for (const auto& [name, tensor] : header.tensors) {
    json[name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", tensor.offsets}};
  }
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    fail(ErrorCode::constraint, "write_safetensors", "names and metadata must be UTF-8 text");
  }
}

}  // namespace xtape::detail
