// Fine-tunes weights from PyTorch and writes them back:
//
//   layer = nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)
//   safetensors.torch.save_file(layer.state_dict(), "encoder.safetensors")
//   $ example_fine_tune encoder.safetensors
//   layer.load_state_dict(safetensors.torch.load_file("tuned.safetensors"), strict=True)
//
// Without a file it starts from random weights under PyTorch's names.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

int main(int argc, char** argv) {
  manual_seed(0);
  const Renames rename = {{"linear1", "feed_forward.up"}, {"linear2", "feed_forward.down"}};
  State theirs =
      argc > 1 ? read_safetensors(argv[1]).tensors : EncoderLayer(16, 4, 32).state({.rename = rename});

  EncoderLayer layer(16, 4, 32);
  layer.load_state(theirs, {.rename = rename});
  layer.self_attn.freeze();

  Tensor x = randn({64, 10, 16}), y = abs(x);
  const auto error = [&] {
    layer.eval();
    return mse_loss(layer(x), y).item();
  };
  const double before = error();
  AdamW optimizer(layer.parameters(), {.lr = 1e-2});
  layer.train();
  for (int step = 0; step < 200; ++step) {
    Tape tape;
    tape.backward(mse_loss(layer(x), y));
    optimizer.step();
  }
  std::cout << "loss " << before << " -> " << error() << '\n';

  write_safetensors("tuned.safetensors", layer.state({.rename = rename}));
  return error() < before / 4 && read_safetensors("tuned.safetensors").tensors.contains("linear1.weight") ? 0
                                                                                                          : 1;
}
