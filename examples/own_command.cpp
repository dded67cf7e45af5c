// The whole command line, with a container, an optimizer and a loss of your own in it. For example:
//
//   example_own_command train --task friedman --optimizer normalized --loss log_cosh
//       --net 'linear(32); highway(feed_forward(64)); linear()'
#include <filesystem>

#include <xtape/cli.hpp>
#include <xtape/xtape.hpp>
using namespace xtape;

/// Mixes its layers' output with its input, by a learnt gate.
struct Highway : Module {
  explicit Highway(LayerCall& call) : gate(call.width(), call.width()) { call.chain_into(body); }
  Tensor forward(const Tensor& x) const override { return x + sigmoid(gate(x)) * (body(x) - x); }
  void members(Members& m) override {
    m("gate", gate);
    m("body", body);
  }
  Linear gate;
  Sequential body;
};

/// Divides each gradient by a running mean of its size: one number of state for a whole parameter.
struct Normalized : Optimizer {
  Normalized(const std::vector<Tensor>& parameters, double lr, double decay)
      : Optimizer(parameters, lr, decay, {"size"}) {}
  Tensor initial_moment(const Tensor& parameter, size_t) const override {
    return ones({}, parameter.dtype());
  }
  void update(const Update& u) override {
    u.moments[0] = 0.9 * u.moments[0] + 0.1 * mean(abs(u.gradient));
    u.parameter.assign((1 - u.lr * u.weight_decay) * u.parameter - u.lr * u.gradient / (u.moments[0] + 1e-8));
  }
};

int main(int argc, char** argv) {
  register_layer("highway(...)", [](LayerCall& call) { return Highway(call); });
  register_optimizer(
      "normalized",
      [](const auto& parameters, double lr, double decay) { return Normalized(parameters, lr, decay); },
      {.lr = 1e-3, .moments = 0});
  register_loss("log_cosh", [](const Tensor& output, const Tensor& target) {
    return mean(softplus(2 * (output - target)) - (output - target) - std::log(2));
  });
  if (argc > 1) return cli::run(argc, argv);

  // Without arguments: a short run, and then a resumption, which reads all three back.
  const auto run = [&](std::vector<const char*> words) {
    words.insert(words.begin(), argv[0]);
    return cli::run(static_cast<int>(words.size()), const_cast<char**>(words.data()));
  };
  std::filesystem::remove_all("own_command_demo");
  return run({"train", "--task", "friedman", "--steps", "300", "--out", "own_command_demo", "--optimizer",
              "normalized", "--loss", "log_cosh", "--net",
              "linear(32); highway(feed_forward(64)); linear()"}) +
         run({"resume", "own_command_demo"});
}
