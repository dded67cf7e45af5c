// Muon and the moving average.
#include <xtape/layers.hpp>
#include <xtape/optim.hpp>

#include "../pytorch/cases.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

Network small_transformer() {
  manual_seed(0);
  return {"embedding(5, 4, sparse=True); pos_embed(3); encoder_layer(2, 6, dropout=0.0); linear(5)",
          {.input = {-1, 3}}};
}

void backward(const Network& net) {
  const Tensor ids({0, 3, 1}, {1, 3});
  Tape tape;
  tape.backward(cross_entropy(net(ids), ids));
}

}  // namespace

TEST_CASE("Muon's steps agree with PyTorch's, up to its rounding to bfloat16") {
  const PyTorchCase c = pytorch_cases("optimizers.safetensors").at(GENERATE("tall", "wide"));
  const std::map<std::string, MuonOptions> runs{{"default", {.lr = 0.02}},
                                                {"plain",
                                                 {.lr = 0.02,
                                                  .momentum = 0.8,
                                                  .nesterov = false,
                                                  .ns_steps = 3,
                                                  .adjust_lr_fn = AdjustLr::match_rms_adamw}}};
  for (const auto& [name, options] : runs) {
    const Tensor matrix = parameter(c["start"].clone());
    Muon optimizer({matrix}, options);
    for (const Tensor& gradient : unbind(c["gradients"])) {
      matrix.set_grad(gradient);
      optimizer.step();
    }
    CHECK(near(matrix, c[name], 1e-12));
    CHECK(near(matrix, c[name + "_rounded"], 3e-3));
  }
}

TEST_CASE("Muon on a model is Muon on its hidden matrices and AdamW on the rest, and resumes") {
  const Network whole = small_transformer(), apart = small_transformer();
  std::vector<Tensor> hidden, rest;
  for (const auto& [name, tensor] : apart.named_parameters())
    (name.starts_with("n2") && tensor.rank() == 2 ? hidden : rest).push_back(tensor);
  Muon on_hidden(hidden, {.lr = 0.02});
  AdamW on_rest(rest, {.lr = 0.01});
  State saved;
  for (int step = 0; step < 3; ++step) {
    Muon both(whole, {.lr = 0.02}, {.lr = 0.01});
    if (step > 0) both.load_state(saved);
    backward(whole);
    both.step();
    saved = both.state();
    backward(apart);
    on_hidden.step();
    on_rest.step();
  }
  for (const auto& [name, tensor] : apart.state()) CHECK(same_bits(whole.state().at(name), tensor));
  CHECK(find_optimizer("muon").make(whole, 0.01, 0)->parameters().size() == whole.parameters().size());
  CHECK_FAILS(Muon(whole.parameters()), "E_CONSTRAINT", "expected matrices", "Muon(model)");
}

TEST_CASE("a gradient of zeros moves Muon's matrix by its decay alone") {
  const Tensor matrix = parameter(ones({1, 2}));
  matrix.set_grad(zeros({1, 2}));
  Muon({matrix}, {.lr = 1}).step();
  CHECK(near(matrix, {0.9, 0.9}));
}

TEST_CASE("the moving average agrees with PyTorch's, resumes, and swaps in and out") {
  const PyTorchCase c = pytorch_cases("optimizers.safetensors").at("average");
  BatchNorm model(3);
  model.to(DType::float64);
  MovingAverage average(model, 0.7);
  for (const char* step : {"0", "1", "2"}) {
    const State saved = average.state();
    model.load_state(c.folder(step));
    average = MovingAverage(model, 0.7);
    average.load_state(saved);
    average.update();
  }
  const State expected = c.folder("state");
  REQUIRE(average.state().size() == expected.size());
  for (const auto& [name, tensor] : average.state()) CHECK(near(tensor, expected.at(name), 1e-12));

  average.swap();
  CHECK(near(model.weight, expected.at("module.weight"), 1e-12));
  CHECK(same_bits(average.weights().at("weight"), model.weight));
  CHECK_FAILS(average.update(), "E_STATE", "swap()");
  average.swap();
  CHECK(same_bits(model.weight, c["2/weight"]));
  CHECK_FAILS(MovingAverage(model, 1.5), "E_CONSTRAINT", "decay");
}

TEST_CASE("the moving average takes a tied tensor once, and notices a changed module") {
  Sequential model(Linear(1, 1), Linear(1, 1));
  const Tensor tied = model.tensor("1.weight") = model.tensor("0.weight");
  MovingAverage average(model, 0.5);
  for (const double value : {0.0, 4.0}) {
    tied.assign(full({}, value));
    average.update();
  }
  average.swap();
  CHECK(tied.item() == 2);
  average.swap();
  model.add(Linear(1, 1));
  CHECK_FAILS(average.update(), "E_STATE", "2.weight");
}
