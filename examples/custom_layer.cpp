// A layer of your own, with two operations of your own, checked and then used in a description.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

// An element-wise operation is one formula. Its derivatives are derived.
Tensor softsign(const Tensor& x) {
  return elementwise(x, [](const auto& v) { return v / (1 + abs(v)); });
}

// Any other operation computes its value however it likes, and records its gradient.
Tensor reversed(const Tensor& x) {
  const Tensor backwards = x.shape().back() - 1 - arange(x.shape().back(), DType::int64);
  Tensor out = index_select(detach(x), -1, backwards);
  record("reversed", out, saved(), wrt(x, [](auto& g) { return reversed(g); }));
  return out;
}

class Gated : public Module {
 public:
  explicit Gated(int64_t width) : block_(width, 4 * width), gate_(parameter(full({width}, 0.5))) {}
  Tensor forward(const Tensor& x) const override { return x + softsign(gate_) * block_(reversed(x)); }
  void members(Members& m) override {
    m("block", block_);
    m("gate", gate_);
  }

 private:
  FeedForward block_;
  Tensor gate_;
};

int main() {
  manual_seed(0);
  register_layer<Gated>("gated");
  Network net("linear(4); gated(); linear()", {.input = {-1, 3}, .output = {-1, 1}, .dtype = DType::float64});
  std::cout << net.summary() << '\n';

  Tensor x = randn({5, 3}, DType::float64);
  GradcheckResult check = gradcheck([&] { return net(x); }, net.parameters());
  std::cout << check << '\n';
  return check ? 0 : 1;
}
