// A Model as a C++ header.
#include <xtape/check.hpp>
#include <xtape/detail/header_code.hpp>
#include <xtape/detail/inference.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/tape.hpp>

#include "category_sources.hpp"
#include "header.hpp"

namespace xtape {
namespace exporting {
namespace {

void add_run(Code& code, const Model& model) {
  const Tensor example = raw_example(model.encoding(), DType::float64);
  const Graph graph =
      merge({trace_once([&](auto& inputs) { return infer(model, inputs[0]); }, {example}, {})});
  const int64_t size = graph.nodes[graph.outputs[0]].shape.elements();
  require(size == model.encoding().output.row_elements(), "export",
          "the network gives {} values for a row, but its description says {}", size,
          model.encoding().output);
  code.functions += fmt::format(
      "inline void run([[maybe_unused]] const {}* input, double* output, [[maybe_unused]] Workspace& "
      "workspace) {{\n{}}}\n\n",
      type_name(example.dtype()), write_function(code, graph, {"input"}, {"output"}).body);
}

void check_namespace(std::string_view name) {
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 2) {
    end = name.find("::", start);
    require(is_free_identifier(name.substr(start, end - start)), data::option("name_space"),
            "{} cannot name a C++ namespace", data::shown(name));
  }
}

}  // namespace
}  // namespace exporting

std::string Model::export_header(std::string_view name_space) const {
  using namespace exporting;
  check_namespace(name_space);
  const NoGrad inference;
  require_finite_weights(network_);
  Code code;
  code.sources = category_sources;
  add_run(code, *this);
  const std::string interface = add_interface(code, *this);
  return header_text(code, name_space, interface);
}

}  // namespace xtape
