// A small transformer learns a rhyme a character at a time, and then recites it.
#include <iostream>
#include <string>

#include <xtape/xtape.hpp>
using namespace xtape;

const std::string rhyme =
    "the north wind doth blow, and we shall have snow, and what will poor robin do then?";

int main() {
  manual_seed(0);
  const int64_t context = 32, length = std::ssize(rhyme);
  Network net(R"(embedding(128, 32); pos_embed(32)
                 repeat(2, encoder_layer(4, 64, dropout=0.0, norm_first=True, causal=True))
                 layer_norm(); linear())",
              {.input = {-1, context}, .output = {-1, context, 128}});

  Tensor text(rhyme, {length});  // ASCII codes as int64 ids
  AdamW optimizer(net.parameters(), {.lr = 1e-2});
  for (int step = 0; step < 200; ++step) {
    Tensor positions = randint(0, length - context, {16, 1}) + arange(context, DType::int64);
    Tape tape;
    tape.backward(cross_entropy(net(index_select(text, 0, positions)), index_select(text, 0, positions + 1)));
    clip_grad_norm(net.parameters(), 1);
    optimizer.step();
  }

  net.eval();
  std::string recital = rhyme.substr(0, 6);
  Tensor ids(recital, {1, 6});
  Cache cache;  // keeps the keys and values, so each call takes only the new character
  while (std::ssize(recital) < context) {
    ids = argmax(slice(net(ids, {.cache = &cache}), 1, -1, context), -1);
    recital += static_cast<char>(ids.item());
  }
  std::cout << recital << '\n';
  return rhyme.starts_with(recital) ? 0 : 1;
}
