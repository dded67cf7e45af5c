// What the layers for images share.
#pragma once

#include <xtape/images.hpp>
#include <xtape/registry.hpp>

namespace xtape {

/// An error if the running call has a cache or lengths, which describe sequences.
void require_whole_images(std::string_view operation);

/// A convolution's parameters, drawn as PyTorch draws them.
struct ConvolutionWeights : Module {
  void members(Members& m) override {
    m("weight", weight);
    m("bias", bias);
  }

  Tensor weight;  // [out, in / groups, kernel...], or if it is transposed [in, out / groups, kernel...]
  Tensor bias;    // [out], or undefined

 protected:
  struct Sizes {
    int64_t in, out;
    Shape kernel;
    int64_t groups;
    bool bias, transposed = false;
  };
  ConvolutionWeights(std::string_view operation, const Sizes& sizes);
};

}  // namespace xtape
