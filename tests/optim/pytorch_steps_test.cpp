#include <xtape/network.hpp>
#include <xtape/sgd_and_adam.hpp>

#include "../pytorch/cases.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

std::unique_ptr<Optimizer> optimizer_as_in_fixture(const std::string& run, const std::vector<Tensor>& p) {
  if (run == "momentum")
    return std::make_unique<SGD>(p, SGDOptions{.lr = 0.05, .momentum = 0.9, .weight_decay = 0.01});
  if (run == "nesterov")
    return std::make_unique<SGD>(p, SGDOptions{.lr = 0.05, .momentum = 0.8, .nesterov = true});
  if (run == "adamw") return std::make_unique<AdamW>(p, AdamOptions{.lr = 0.01});
  if (run == "adam") {
    return std::make_unique<Adam>(p,
                                  AdamOptions{.lr = 0.01, .beta1 = 0.8, .beta2 = 0.99, .weight_decay = 0.1});
  }
  return std::make_unique<SGD>(p, SGDOptions{.lr = 0.1});
}

}  // namespace

TEST_CASE("ten steps agree with PyTorch's, on feed-forward blocks and encoder stacks") {
  const auto cases = pytorch_cases("training.safetensors");
  REQUIRE(cases.size() == 13);
  for (const auto& [name, c] : cases) {
    for (const std::string run : {"sgd", "momentum", "nesterov", "adam", "adamw", "float32"}) {
      INFO(c.description << " under " << run);
      const DType dtype = c[run].dtype();
      const Tensor x = c["x"].to(dtype), y = c["y"].to(dtype);
      const Context context{.mask = c["mask"].defined() ? c["mask"].to(dtype) : Tensor(),
                            .lengths = c["lengths"]};
      Network net(c.description, {.input = x.shape(), .dtype = dtype});
      net.load_state(c.folder("state"), {.rename = encoder_renames});
      const auto optimizer = optimizer_as_in_fixture(run, net.parameters());
      for (int step = 0; step < 10; ++step) {
        Tape tape;
        tape.backward(mse_loss(net(x, context), y));
        optimizer->step();
      }
      std::vector<Tensor> joined;
      for (const Tensor& parameter : net.parameters()) joined.push_back(flatten(parameter));
      CHECK(amax(abs(concat(joined) - c[run])).item() <= (dtype == DType::float64 ? 1e-9 : 2e-5));
    }
  }
}
