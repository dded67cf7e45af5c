// An encoder-decoder learns to reverse five digits, and beam search reads its answer out.
#include <iostream>

#include <xtape/xtape.hpp>
using namespace xtape;

constexpr int64_t length = 5, digits = 10, start = digits, width = 32;

struct Translator : Module {
  Sequential encoder{Embedding(digits, width), PosEmbed(length, width),
                     EncoderLayer(width, 4, 64, {.dropout = 0})};
  Sequential decoder{Embedding(digits + 1, width), PosEmbed(length, width),
                     DecoderLayer(width, 4, 64, {.dropout = 0, .causal = true}), Linear(width, digits)};

  void members(Members& m) override {
    m("encoder", encoder);
    m("decoder", decoder);
  }
};

/// The most likely answer [length] to one source [1, length].
Tensor beam_search(const Translator& model, const Tensor& source, int64_t beams) {
  Tensor memory = model.encoder(source), scores = zeros({1, 1});
  Tensor answers = zeros({1, 0}, DType::int64), last = full({1, 1}, start, DType::int64);
  Cache cache;
  for (int64_t t = 0; t < length; ++t) {
    const Tensor logits = model.decoder(last, {.cache = &cache, .memory = memory});
    const auto [best, choices] = topk(flatten(scores + log_softmax(squeeze(logits, 1))), beams);
    const Tensor parents = floor_divide(choices, digits);  // the beam that each choice continues
    cache.reorder(parents);
    memory = memory[parents];
    scores = unsqueeze(best, 1);
    last = unsqueeze(remainder(choices, digits), 1);
    answers = concat({answers[parents], last}, 1);
  }
  return answers[0];
}

int main() {
  manual_seed(0);
  Translator model;
  AdamW optimizer(model.parameters(), {.lr = 1e-2});
  const Schedule schedule = warmup_cosine(1e-2, 20, 400);
  for (int step = 0; step < 400; ++step) {
    const Tensor source = randint(0, digits, {32, length}), target = flip(source, 1);
    const Tensor shifted = pad(target, {1, -1}, start);  // each position sees the digits before its own
    Tape tape;
    tape.backward(cross_entropy(model.decoder(shifted, {.memory = model.encoder(source)}), target));
    optimizer.set_lr(schedule(step));
    optimizer.step();
  }

  model.eval();
  const Tensor source({3, 1, 4, 1, 5}, {1, length}), answer = beam_search(model, source, 3);
  std::cout << source << " reversed is " << answer << '\n';
  return all(equal(answer, flip(source[0]))).item() == 1 ? 0 : 1;
}
