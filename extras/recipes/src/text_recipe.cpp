#include <fmt/format.h>

#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/named_optimizers.hpp>

#include "recipe.hpp"

namespace xtape::recipes {
namespace {

bool is_recurrent(const NetworkPlan& plan) {
  return std::ranges::any_of(plan.tensors(),
                             [](const TensorPlan& t) { return t.name.ends_with("weight_hh_l0"); });
}

/// How many characters a run trains on, counting repeats. A short text is learnt by heart after twenty
/// passes, and a long one is worth two, as long as that takes no more than about a minute.
int64_t characters_to_see(int64_t characters) {
  constexpr int64_t most_passes = 20, usual = 3'500'000, most = 10'000'000;
  return std::clamp(2 * characters, std::min(most_passes * characters, usual), most);
}

}  // namespace

std::string text_network(const Prepared& data) {
  const bool tiny = data.characters < 100'000, small = data.characters < 500'000;
  // A few dozen numbers tell an alphabet's characters apart, and each more makes every step slower.
  const int embedding = data.encoding.vocabulary <= 256 ? 32 : 64;
  // The shorter the text, the more often it is seen, and the more the network must be kept from reciting it.
  return fmt::format("embedding({}, {})\n{}lstm({})\nlayer_norm()\n{}linear()", data.encoding.vocabulary,
                     embedding, tiny ? "dropout(0.1)\n" : "", tiny ? 128 : 160,
                     small ? "dropout(0.25)\n" : "");
}

void complete_text_recipe(RunOptions& options, const Prepared& data, const NetworkPlan& plan) {
  if (data.encoding.kind != DataKind::text || !is_recurrent(plan)) return;
  constexpr int64_t characters_in_a_batch = 1536, least_steps = 200;
  const int64_t context = plan.input()[1];
  unless_set(options.batch, std::clamp<int64_t>(characters_in_a_batch / context, 4, 256));
  const int64_t windows = characters_to_see(data.characters) / context;
  if (options.epochs <= 0) unless_set(options.steps, std::max(windows / options.batch, least_steps));
  unless_set(options.clip, 1);
  // One small layer with a norm after it takes a far higher rate than is safe for networks in general.
  if (options.net == text_network(data) && options.init.empty())
    unless_set(options.lr, 5 * find_optimizer(options.optimizer).defaults.lr);
}

}  // namespace xtape::recipes
