// Writing a module or a model as ONNX.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <xtape/tensor.hpp>

namespace xtape {

class Model;
class Module;

/// The module in eval mode, from `input` to `output`. The file takes inputs like the example, with any batch
/// size and, where the module allows, any length or size of image. E_CONSTRAINT names an operation that it
/// cannot hold.
void export_onnx(const Module& module, const Tensor& example, const std::filesystem::path& path);
/// The same for a module with a call of its own. `call` gets the inputs in the order of the named examples.
void export_onnx(const Module& module, const std::vector<std::pair<std::string, Tensor>>& examples,
                 const std::function<Tensor(const std::vector<Tensor>&)>& call,
                 const std::filesystem::path& path);

/// The model with its encoding, so that `output` is what `predict` gives. A table's or a series' model has an
/// input for each column, and any other has `input`.
void export_onnx(const Model& model, const std::filesystem::path& path);

}  // namespace xtape
