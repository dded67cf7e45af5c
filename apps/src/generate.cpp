// The command `generate`: text from a character model.
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/model.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/random.hpp>

#include "commands.hpp"
#include "console.hpp"

namespace xtape::cli {
namespace {

/// Gives the logits of the next character, passing each character through the network once where it can.
class Continuation {
 public:
  Continuation(const Model& model, std::vector<int64_t> text)
      : network_(model.network()), context_(model.encoding().input[1]), text_(std::move(text)) {}

  void append(int64_t character) { text_.push_back(character); }

  Tensor next_logits() {
    const bool streams = network_.plan().streams();
    if (!streams || cache_.position() == 0) {
      start_over(context_);
    } else if (cache_.position() == context_) {
      // The network was trained on no more than one window, and a cache cannot forget a window's start. So
      // begin again from most of it.
      start_over(context_ - context_ / 4);
    }
    const auto fresh = std::span(text_).subspan(cache_.position());
    const Tensor logits = network_(Tensor(fresh, {1, fresh.size()}), {.cache = streams ? &cache_ : nullptr});
    return flatten(slice(logits, 1, std::ssize(fresh) - 1, std::ssize(fresh))).to(DType::float64);
  }

 private:
  void start_over(int64_t kept) {
    text_.erase(text_.begin(), text_.end() - std::min(kept, std::ssize(text_)));
    cache_ = {};
  }

  const Network& network_;
  int64_t context_;
  std::vector<int64_t> text_;  // the current window
  Cache cache_;
};

int64_t sample(const Tensor& logits, const GenerateOptions& options) {
  if (options.temperature == 0) return *argmax(logits).data<int64_t>();
  Tensor scaled = (logits - amax(logits)) / options.temperature;
  if (options.top_k > 0 && options.top_k < logits.size()) {
    std::vector<double> ranked(logits.data<double>(), logits.data<double>() + logits.size());
    std::nth_element(ranked.begin(), ranked.begin() + options.top_k - 1, ranked.end(), std::greater());
    scaled = where(less(logits, ranked[options.top_k - 1]), -HUGE_VAL, scaled);
  }
  return *multinomial(exp(scaled)).data<int64_t>();
}

// With no prompt the text starts as if after a line end or, failing that, the vocabulary's first character.
std::vector<int64_t> opening(const Encoding& encoding, const std::string& prompt) {
  if (prompt.empty()) {
    const auto line_end = std::find(encoding.classes.begin(), encoding.classes.end(), "\n");
    return {line_end == encoding.classes.end() ? 0 : line_end - encoding.classes.begin()};
  }
  const Tensor ids = encoding.encode_text(prompt);
  return {ids.data<int64_t>(), ids.data<int64_t>() + ids.size()};
}

}  // namespace

void generate(const GenerateOptions& options) {
  const Model model = Model::load(options.model);
  require(model.encoding().kind == DataKind::text, "generate",
          "{} was not trained on text (with --context); use `xtape predict`", options.model);
  Continuation text(model, opening(model.encoding(), options.prompt));
  manual_seed(options.seed);
  print(options.prompt);
  for (int64_t i = 0; i < options.length; ++i) {
    const int64_t character = sample(text.next_logits(), options);
    print(model.encoding().classes[character]);
    text.append(character);
  }
  if (isatty(STDOUT_FILENO)) print("\n");
}

}  // namespace xtape::cli
