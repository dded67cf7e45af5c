#include "recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/named_optimizers.hpp>
#include <xtape/random.hpp>
#include <xtape/runtime.hpp>
#include <xtape/tabular.hpp>
#include <xtape/tokens.hpp>

#include "rows.hpp"

namespace xtape::recipes {
namespace {

std::string perceptron(const Encoding& encoding) {
  const bool wide = encoding.input.row_elements() > 128;
  const int width = wide ? 128 : 64;
  // Many raw values, such as pixels, are redundant: hiding a few keeps the network from leaning on any.
  return fmt::format(
      "{}{}linear({})\nrepeat(2, residual(layer_norm(), feed_forward({}, dropout=0.1)))\nlinear()",
      encoding.input.size() > 2 ? "flatten()\n" : "", wide ? "dropout(0.1)\n" : "", width, 2 * width);
}

/// [B, H, W, C] with few channels, or grey [B, H, W] that is square or made of bytes, which share one scale.
bool looks_like_images(const Encoding& encoding) {
  constexpr int64_t least_side = 12;  // below this a perceptron does as well
  const Shape& input = encoding.input;
  if (encoding.kind != DataKind::arrays || input.size() < 3 || std::min(input[1], input[2]) < least_side)
    return false;
  return input.size() == 4 ? input[3] <= 4
                           : input.size() == 3 && (encoding.inputs.size() == 1 || input[1] == input[2]);
}

/// Halves the image and doubles its channels until it is small, and then reads it with one hidden layer.
std::string convolutional(const Encoding& encoding) {
  constexpr int64_t small_side = 8, most_channels = 96;
  std::string net;
  int64_t channels = 24;
  for (int64_t side = std::min(encoding.input[1], encoding.input[2]); side > small_side; side /= 2) {
    // Pooling first leaves the norm and the activation a quarter of the work.
    net += fmt::format("conv2d({}, 3, padding=1); max_pool2d(2); batch_norm(); relu()\n", channels);
    channels = std::min(2 * channels, most_channels);
  }
  return net + "flatten(); dropout(0.25)\nlinear(128); batch_norm(); relu(); dropout(0.25)\nlinear()";
}

std::string transformer(const Encoding& encoding) {
  const std::string first =
      encoding.vocabulary > 0 ? fmt::format("embedding({}, 64)", encoding.vocabulary) : "linear(64)";
  return fmt::format(
      "{}\npos_embed({})\nrepeat(2, encoder_layer(4, 256, activation=\"gelu\", dropout=0.1, "
      "norm_first=True))\n"
      "layer_norm()\n{}linear()",
      first, encoding.input[1], encoding.output.size() == 2 ? "pool_tokens()\n" : "");
}

bool attends(const NetworkPlan& plan) {
  const auto tensors = plan.tensors();
  return std::any_of(tensors.begin(), tensors.end(), [](const TensorPlan& t) {
    return t.name.ends_with("in_proj_weight") || t.name.ends_with("q_proj.weight");
  });
}

/// Whether nothing but containers comes before the layer of this dotted name.
bool takes_the_input(const std::vector<LayerPlan>& layers, std::string_view name, size_t member_size) {
  for (size_t first = 0; first < layers.size(); first += member_size) {
    const LayerPlan& layer = layers[first];
    if (name == layer.name) return true;
    if (name.starts_with(layer.name + '.') && layer.operation != "relative")
      return takes_the_input(layer.children, name.substr(layer.name.size() + 1), layer.layer_count);
  }
  return false;
}

int64_t default_batch(int64_t rows, const NetworkPlan& plan) {
  if (attends(plan)) return std::clamp<int64_t>(1024 / plan.input()[1], 4, 32);  // about a thousand tokens
  return rows < 2'000 ? 32 : rows < 8'000 ? 64 : rows < 200'000 ? 128 : 256;
}

// Sixty epochs, but enough steps for a small table to converge, and not so many that a large one drags.
int64_t default_steps(int64_t epoch, const NetworkPlan& plan) {
  if (attends(plan)) return std::clamp<int64_t>(60 * epoch, 500, 2'000);
  return std::max(std::clamp<int64_t>(60 * epoch, 1'500, 10'000), 3 * epoch);
}

// An image costs many times what a table's row does, so the budget is in pixels: about a minute's work.
int64_t image_steps(int64_t epoch, int64_t batch, const Shape& input) {
  constexpr int64_t pixels = 330'000'000, least_steps = 500;
  const int64_t affordable = pixels / (batch * input[1] * input[2]);
  return std::max({std::min(60 * epoch, affordable), least_steps, 3 * epoch});
}

double default_lr(const RunOptions& options, const NetworkPlan& plan) {
  const double base = find_optimizer(options.optimizer).defaults.lr;
  const bool gentle = !options.init.empty() || plan.parameter_count() > 2'000'000;
  return gentle ? base / 3 : base;
}

// Once an epoch. A run of few epochs is measured up to twenty times, as far as validation stays cheap.
int64_t default_measure_every(const RunOptions& options, int64_t epoch, int64_t valid_rows) {
  if (options.steps / 4 >= epoch) return epoch;
  return std::clamp(4 * valid_rows / options.batch, detail::divide_up(options.steps, 20), options.steps);
}

// No more rows than are trained on between two validations, unless all of them take well under a second.
int64_t default_valid_rows(const RunOptions& options, const NetworkPlan& plan) {
  constexpr double cheap_multiply_adds = 2e10;
  const double positions = plan.input().size() > 2 || plan.takes_ids() ? plan.input()[1] : 1;
  const double cheap = cheap_multiply_adds / (positions * (plan.parameter_count() + 1.0));
  const double trained = 1.0 * std::min(options.measure_every, options.steps) * options.batch;
  return static_cast<int64_t>(std::min(std::max(cheap, trained), 1e18));
}

}  // namespace

std::string loss_name(const std::string& name, const Encoding& encoding) {
  if (name.empty()) return encoding.classifies() ? "cross_entropy" : "mse";
  require((find_loss(name).predicts == Predicts::classes) == encoding.classifies(), "loss",
          "{} does not suit a model that predicts {}", name, encoding.classifies() ? "classes" : "numbers");
  return name;
}

std::string default_network(const Prepared& data, const DataFiles& files) {
  const Encoding& encoding = data.encoding;
  if (encoding.kind == DataKind::text) return text_network(data);
  if (encoding.kind != DataKind::arrays) return table_network(data);
  const bool sequences = encoding.vocabulary > 0 || !files.lengths.empty() || encoding.output.size() > 2;
  if (!sequences && looks_like_images(encoding)) return convolutional(encoding);
  return sequences ? transformer(encoding) : perceptron(encoding);
}

Network fresh_network(const Problem& problem, int64_t seed) {
  constexpr int64_t ample_rows = 10'000;  // to find quantiles and means
  manual_seed(seed);
  Network network(problem.plan);
  Tensor x;
  if (problem.plan.has("number_embedding") || problem.plan.has("relative"))
    x = sample_of(problem.data.train, ample_rows).x;
  const auto adapt = [&](const std::string& name, auto* layer) {
    if (layer && takes_the_input(problem.plan.layers(), name, problem.plan.layers().size())) layer->adapt(x);
  };
  for (const auto& [name, module] : Members::of(network).modules) {
    adapt(name, dynamic_cast<NumberEmbedding*>(module));
    adapt(name, dynamic_cast<Relative*>(module));
    // At their usual 0.02, positions are lost beside tokens of size 1, and attention takes hundreds of steps
    // to find them.
    if (const auto* positions = dynamic_cast<PosEmbed*>(module))
      positions->weight.assign(randn(positions->weight.shape(), positions->weight.dtype()));
  }
  return network;
}

void complete_recipe(RunOptions& options, const Problem& problem) {
  const auto& [data, plan, choosing] = problem;
  complete_table_recipe(options, data, plan);
  if (options.optimizer.empty()) options.optimizer = "adamw";
  complete_text_recipe(options, data, plan);
  unless_set(options.batch, default_batch(data.train.rows(), plan));
  options.batch = std::min(options.batch, data.train.rows());
  const int64_t epoch = steps_per_epoch(data.train.rows(), options.batch);
  if (options.epochs > INT64_MAX / epoch)
    throw UsageError("--epochs asks for more steps than can be counted");
  if (options.epochs > 0) unless_set(options.steps, options.epochs * epoch);
  if (plan.has("conv2d") && plan.input().size() > 2)
    unless_set(options.steps, image_steps(epoch, options.batch, plan.input()));
  unless_set(options.steps, default_steps(epoch, plan));
  unless_set(options.average, 0);
  unless_set(options.warmup, std::min<int64_t>(options.steps / 20, 200));
  unless_set(options.lr, default_lr(options, plan));
  unless_set(options.weight_decay, find_optimizer(options.optimizer).defaults.weight_decay);
  unless_set(options.clip, attends(plan) ? 1 : 0);
  unless_set(options.measure_every, default_measure_every(options, epoch, choosing.rows()));
  unless_set(options.valid_rows, std::min(choosing.rows(), default_valid_rows(options, plan)));
  // Much of the gain comes late, as the rate falls, so only a long drought ends a run.
  const int64_t half_the_run = std::max<int64_t>(10, options.steps / options.measure_every / 2);
  unless_set(options.patience, choosing.rows() > 0 ? half_the_run : 0);
}

void thin_validation(Problem& problem, const RunOptions& options) {
  const int64_t all = problem.choosing.rows();
  if (options.valid_rows >= all) return;
  problem.choosing = thinned(problem.choosing, options.valid_rows);
  if (options.folds > 1 || options.chooses_apart == 1) return;
  problem.data.valid = problem.choosing;
  problem.data.notes.push_back(
      fmt::format("for so short a run, validation takes {} of its {} rows, evenly spaced",
                  grouped(options.valid_rows), grouped(all)));
}

std::string describe_split(const RunOptions& options, const Problem& problem) {
  std::string text = fmt::format("Training on {} rows", grouped(problem.data.train.rows()));
  if (options.folds > 1) text += fmt::format(" in {} folds", options.folds);
  if (options.chooses_apart == 1)
    text += fmt::format(", choosing the best step on {}", grouped(problem.choosing.rows()));
  const int64_t valid = problem.data.valid.rows();
  return valid == 0 && options.folds > 1 ? text
                                         : fmt::format("{} and validating on {}", text, grouped(valid));
}

std::string describe_recipe(const RunOptions& o, int64_t rows) {
  const double epochs = static_cast<double>(o.steps) / static_cast<double>(steps_per_epoch(rows, o.batch));
  return fmt::format(
      "Loss {}; {} with lr {:g}, weight decay {:g}{}, {} steps of warm-up, then cosine decay\n"
      "Budget {} steps ({} epochs) of batch {}, measured every {} steps{}",
      o.loss, o.optimizer, o.lr, o.weight_decay, o.clip > 0 ? fmt::format(", clip {:g}", o.clip) : "",
      o.warmup, grouped(o.steps), rounded(epochs), o.batch, grouped(o.measure_every),
      o.patience > 0 ? fmt::format(", with patience {}", o.patience) : "");
}

void require_memory(const RunOptions& options, const NetworkPlan& plan) {
  // Weights, gradients and best weights, the optimizer's moments, and a checkpoint's copy of weights and
  // moments.
  const double moments = (options.average > 0 ? 1 : 0) + find_optimizer(options.optimizer).defaults.moments;
  const double weights = (4 + 2 * moments) * plan.parameter_bytes(),
               activations = plan.activation_bytes(options.batch);
  const auto limit = static_cast<double>(memory_limit());
  require(
      weights + activations <= limit, "train",
      "the parameters and optimizer state need {} GB and a batch's activations {} GB, over this process's "
      "memory limit of {} GB: use a smaller network or --batch",
      rounded(weights / 1e9), rounded(activations / 1e9), rounded(limit / 1e9));
}

}  // namespace xtape::recipes
