#include <xtape/model.hpp>

#include "fuzz.hpp"

namespace {

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (char c : text) quoted.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  return quoted + '"';
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace

// The input is a description, an encoding and a table, a line each but for the table. They go into a file
// with one linear layer's weights: whole files would seldom get past the checks of the safetensors fuzzer.
void fuzz(std::string_view input) {
  using namespace xtape;
  std::string header =
      R"({"n0.weight":{"dtype":"F32","shape":[2,4],"data_offsets":[0,32]},)"
      R"("n0.bias":{"dtype":"F32","shape":[2],"data_offsets":[32,40]},)"
      R"("__metadata__":{"xtape.model_version":"1","xtape.dtype":"float32","xtape.description":)";
  header += json_string(take_line(input));
  header += R"(,"xtape.encoding":)" + json_string(take_line(input)) + "}}";
  const uint64_t size = header.size();
  const Model model = Model::load(
      as_file(std::string(reinterpret_cast<const char*>(&size), 8) + header + std::string(40, '>')));
  if (model.network().plan().activation_bytes(1) > 1e5) return;
  const DataSource source{as_file(input)};
  Notes notes;
  attempt([&] { model.export_header(); });
  attempt([&] { model.write_csv(source, {}, {}, [](std::string_view) {}); });
  attempt([&] { model.predict(ones(model.encoding().input.with(0, 2))); });
  attempt([&] { read_examples(source, model.encoding(), {}, notes).gather(std::vector<int64_t>{0}); });
}
