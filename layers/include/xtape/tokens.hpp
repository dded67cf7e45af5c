// Into a sequence of vectors, and out of one.
#pragma once

#include <string_view>

#include <xtape/module.hpp>
#include <xtape/nn.hpp>

namespace xtape {

/// int64 ids [...] to vectors [..., width].
class Embedding : public Module {
 public:
  Embedding(int64_t vocab, int64_t width, const EmbeddingOptions& options = {});
  static Embedding from_call(LayerCall& call);
  Tensor forward(const Tensor& ids) const override { return embedding(ids, weight, options_); }
  void members(Members& m) override { m("weight", weight); }

  Tensor weight;  // [vocab, width]

 private:
  EmbeddingOptions options_;
};

/// Adds a learnt vector to each position of [B, T, width], for T up to max_len.
class PosEmbed : public Module {
 public:
  PosEmbed(int64_t max_len, int64_t width);
  static PosEmbed from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;
  void members(Members& m) override { m("weight", weight); }

  Tensor weight;  // [max_len, width]
};

enum class Pool { mean, first, last };
Pool parse_pool(std::string_view name);

/// [B, T, D] to [B, D], over the real positions. A sequence of length 0 gives zeros.
class PoolTokens : public Module {
 public:
  explicit PoolTokens(Pool mode = Pool::mean) : mode_(mode) {}
  explicit PoolTokens(std::string_view mode) : mode_(parse_pool(mode)) {}
  static PoolTokens from_call(LayerCall& call);
  Tensor forward(const Tensor& x) const override;

 private:
  Pool mode_;
};

}  // namespace xtape
