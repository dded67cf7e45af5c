#include <xtape/image_layer.hpp>

#include <cmath>

#include <xtape/check.hpp>

namespace xtape {

void require_whole_images(std::string_view operation) {
  cache_slot(operation, false);
  require(!call_context().lengths.defined(), operation, "it takes whole images, so call it without lengths");
}

ConvolutionWeights::ConvolutionWeights(std::string_view operation, const Sizes& sizes) {
  const int64_t in = checked_size(operation, "in", sizes.in), out = checked_size(operation, "out", sizes.out),
                groups = checked_size(operation, "groups", sizes.groups);
  require(in % groups == 0 && out % groups == 0, operation,
          "the groups must divide both the {} channels in and the {} out, got {}", in, out, groups);
  Shape shape = sizes.transposed ? Shape{in, out / groups} : Shape{out, in / groups};
  for (const int64_t extent : sizes.kernel) shape.push_back(checked_size(operation, "kernel", extent));
  const double bound = 1 / std::sqrt(shape.row_elements());
  weight = uniform_parameter(shape, bound);
  if (sizes.bias) bias = uniform_parameter({out}, bound);
}

}  // namespace xtape
