// A graph convolution finds the community of every node from a few labelled ones, by passing messages along
// edges.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

// Kipf and Welling's (2017) average over each node's neighbours, on a list of edges.
class Neighbours {
 public:
  explicit Neighbours(const Tensor& adjacency) {
    const Tensor edges = nonzero(adjacency), scale = rsqrt(sum(adjacency, 1, true));
    from_ = select(edges, 1, 0);
    to_ = select(edges, 1, 1);
    weight_ = scale[from_] * scale[to_];
  }
  Tensor operator()(const Tensor& x) const { return index_add(zeros_like(x), 0, to_, weight_ * x[from_]); }

 private:
  Tensor from_, to_, weight_;
};

int main() {
  manual_seed(0);
  constexpr int nodes = 300, communities = 3, labelled = 30;
  const Tensor community = remainder(arange(nodes, DType::int64), communities);
  const Tensor member = one_hot(community, communities, DType::float32);
  // Edges are twenty times as likely within a community, and a node's own features say little.
  const Tensor upper = triu(bernoulli(where(matmul(member, transpose(member)), 0.1, 0.005)), 1);
  const Neighbours average(upper + transpose(upper) + eye(nodes));
  const Tensor features = member + 1.5 * randn_like(member);

  const Sequential layers(Linear(communities, 16), Linear(16, communities));
  const auto scores = [&] { return average(layers[1](relu(average(layers[0](features))))); };
  Adam optimizer(layers.parameters(), {.lr = 0.02});
  for (int step = 0; step < 100; ++step) {
    Tape tape;
    tape.backward(cross_entropy(slice(scores(), 0, 0, labelled), slice(community, 0, 0, labelled)));
    optimizer.step();
  }

  const auto accuracy = [&](const Tensor& guess) {
    return mean(slice(equal(argmax(guess, 1), community), 0, labelled, nodes).to(DType::float32)).item();
  };
  std::cout << "accuracy on the unlabelled nodes: " << accuracy(scores()) << "; from their own features "
            << accuracy(features) << '\n';
  return accuracy(scores()) > 0.85 ? 0 : 1;
}
