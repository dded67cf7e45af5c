#include <xtape/tokens.hpp>

#include <xtape/check.hpp>
#include <xtape/detail/name_table.hpp>
#include <xtape/ops.hpp>
#include <xtape/registry.hpp>

namespace xtape {
namespace {

void check_length(int64_t length, int64_t max_len) {
  require(length <= max_len, "pos_embed", "the sequence has {} positions, but max_len is {}", length,
          max_len);
}

}  // namespace

Embedding::Embedding(int64_t vocab, int64_t width, const EmbeddingOptions& options)
    : weight(normal_parameter(
          {checked_size("embedding", "vocab", vocab), checked_size("embedding", "width", width)}, 1)),
      options_(options) {}

Embedding Embedding::from_call(LayerCall& call) {
  call.vocabulary = call.integer("vocab");
  call.output.push_back(1);
  call.set_width(call.integer("width"));
  return {call.integer("vocab"), call.integer("width"), {.sparse = call.flag("sparse")}};
}

PosEmbed::PosEmbed(int64_t max_len, int64_t width)
    : weight(normal_parameter(
          {checked_size("pos_embed", "max_len", max_len), checked_size("pos_embed", "width", width)}, 0.02)) {
}

PosEmbed PosEmbed::from_call(LayerCall& call) {
  require_sequence("pos_embed", call.input);
  PosEmbed layer(call.integer("max_len"), call.width());
  check_length(call.input[1], call.integer("max_len"));
  return layer;
}

Tensor PosEmbed::forward(const Tensor& x) const {
  require_sequence("pos_embed", x.shape());
  require(x.shape().back() == weight.shape().back(), "pos_embed", "expected [B, T, {}], got {}",
          weight.shape().back(), x.shape());
  const Cache* cache = call_context().cache;
  const int64_t start = cache ? cache->position() : 0, stop = start + x.shape()[1];
  check_length(stop, weight.shape()[0]);
  return x + slice(weight, 0, start, stop);
}

Pool parse_pool(std::string_view name) {
  if (name == "mean") return Pool::mean;
  if (name == "first") return Pool::first;
  if (name == "last") return Pool::last;
  fail(ErrorCode::constraint, "pool_tokens", "{}", detail::unknown("mode", name, {"mean", "first", "last"}));
}

PoolTokens PoolTokens::from_call(LayerCall& call) {
  require_sequence("pool_tokens", call.input);
  call.output = {call.input[0], call.width()};
  call.streams = false;
  return PoolTokens(call.text("mode"));
}

Tensor PoolTokens::forward(const Tensor& x) const {
  require_sequence("pool_tokens", x.shape());
  const int64_t batch = x.shape()[0], longest = x.shape()[1];
  require(longest > 0, "pool_tokens", "the input {} has no positions", x.shape());
  cache_slot("pool_tokens", false);

  const Tensor lengths = lengths_for(x), real = zero_padding(x);
  const Tensor counts = lengths.defined() ? maximum(lengths, 1) : full({batch}, longest, DType::int64);
  if (mode_ == Pool::mean) return sum(real, 1) / unsqueeze(counts, 1).to(x.dtype());
  const Tensor first_rows = arange(batch, DType::int64) * longest;
  return index_select(flatten(real, 0, 1), 0, mode_ == Pool::first ? first_rows : first_rows + counts - 1);
}

}  // namespace xtape
