#include <xtape/layers.hpp>

#include "../pytorch/cases.hpp"

using namespace xtape;
using namespace xtape::testing;

TEST_CASE("image layers agree with PyTorch, as kernels and as definitions") {
  const auto cases = pytorch_cases("images.safetensors");
  REQUIRE(cases.size() == 21);
  const bool as_definition = GENERATE(false, true);
  const DType dtype = GENERATE(DType::float64, DType::float32);
  const double tolerance = dtype == DType::float64 ? 1e-10 : 2e-5;
  for (const auto& [name, c] : cases) {
    CAPTURE(c.description, dtype, as_definition);
    const Tensor x = parameter(c["x"].to(dtype));
    Network net(c.description, {.input = x.shape(), .output = c["y"].shape(), .dtype = dtype});
    net.load_state(c.folder("state"));
    {
      Tape tape({.higher_order = as_definition});
      const Tensor y = net(x);
      CHECK(near(y, c["y"], tolerance));
      tape.backward(y, c["seed"].to(dtype));
    }
    CHECK(near(x.grad(), c["x_grad"], tolerance));
    for (const auto& [path, tensor] : net.named_parameters())
      CHECK(near(tensor.grad(), c["grad/" + path], tolerance));
    net.eval();
    CHECK(near(net(x), c["eval"], tolerance));
  }
}

TEST_CASE("image layers have first and second derivatives") {
  const char* description =
      GENERATE("conv2d(2, 2, 2, 1, groups=2)", "conv_transpose2d(1, 2, 2, 1)", "max_pool2d(2, 1)",
               "avg_pool2d(2, 1, 1)", "group_norm(1)", "upsample(2)");
  CAPTURE(description);
  manual_seed(1);
  const Tensor x = parameter(randn({2, 3, 2, 2}, DType::float64));
  const Network net(description, {.input = x.shape(), .dtype = DType::float64});
  std::vector<Tensor> inputs = net.parameters();
  inputs.push_back(x);
  const auto slope = [&] { return jvp([&](const Tensor& at) { return sin(net(at)); }, x, ones_like(x)); };
  CHECK(gradcheck([&] { return sin(net(x)); }, inputs));
  CHECK(gradcheck(slope, inputs));
}

TEST_CASE("of equal maxima the first gets the gradient, and a NaN wins") {
  const bool as_definition = GENERATE(false, true);
  const Tensor x = parameter(floats({1, 3, 0, NAN, 3, 3, 5, 0}, {1, 2, 4, 1}));
  Tape tape({.higher_order = as_definition});
  const Tensor y = max_pool2d(x, 2);
  CHECK(values(y)[0] == 3);
  CHECK(std::isnan(values(y)[1]));
  CHECK(near(tape.gradient(y, {x})[0], {0, 1, 0, 1, 0, 0, 0, 0}));
}

TEST_CASE("an oblong kernel has its own stride and padding on each axis") {
  Conv2d conv(1, 1, {1, 2}, {.stride = {2, 1}, .padding = {0, 1}, .bias = false});
  conv.weight.assign(floats({1, 10}, {1, 1, 1, 2}));
  CHECK(near(conv(floats({1, 2, 3, 4, 5, 6}, {1, 3, 2, 1})), floats({10, 21, 2, 50, 65, 6}, {1, 2, 3, 1})));
  CHECK(near(upsample(floats({1, 2}, {1, 2, 1, 1}), {1, 2}), floats({1, 1, 2, 2}, {1, 2, 2, 1})));
}

TEST_CASE("grey images need no axis for their channel") {
  const Network net("conv2d(2, 3)", {.input = {-1, 4, 5}, .output = {-1, 2, 3, 2}});
  const Tensor x = randn({2, 4, 5});
  CHECK(same_bits(net(x), net(unsqueeze(x, 3))));
}

TEST_CASE("group_norm leaves a sequence's padding out") {
  const GroupNorm norm(2, 4);
  const Tensor x = randn({3, 5, 4}), y = norm(x, {.lengths = Tensor({5, 2, 0}, {3})});
  CHECK(near(slice(y[1], 0, 0, 2), norm(slice(slice(x, 0, 1, 2), 1, 0, 2))[0]));
  CHECK(l2_norm(y[2]) == 0);
}

TEST_CASE("an empty batch of images passes through") {
  const Network net(
      "conv2d(4, 3); batch_norm(); max_pool2d(2); conv_transpose2d(2, 2); group_norm(2); "
      "avg_pool2d(2); upsample(2); global_pool()",
      {.input = {-1, 8, 8, 1}});
  Tape tape;
  const Tensor y = net(zeros({0, 8, 8, 1}));
  CHECK(y.shape() == Shape{0, 2});
  tape.backward(sum(y));
  CHECK(l2_norm(net.parameters()[0].grad()) == 0);
}

TEST_CASE("image layers name what is wrong") {
  const auto plan = [](const char* description) {
    return NetworkPlan(description, {.input = {-1, 5, 5, 4}});
  };
  CHECK_FAILS(plan("conv2d(3, 6)"), "line 1", "spans 6 x 6", "only 5 x 5");
  CHECK_FAILS(plan("conv2d(3, 3, stride=0)"), "stride", "got 0");
  CHECK_FAILS(plan("conv2d(3, 3, padding=-1)"), "padding", "got -1");
  CHECK_FAILS(plan("conv2d(3, 3, groups=2)"), "groups must divide");
  CHECK_FAILS(plan("conv_transpose2d(3, 1, padding=3)"), "leaves nothing");
  CHECK_FAILS(plan("conv_transpose2d(3, 1, 2, output_padding=2)"), "less than the stride");
  CHECK_FAILS(plan("max_pool2d(2, padding=2)"), "more than half");
  CHECK_FAILS(plan("group_norm(3)"), "groups must divide");
  CHECK_FAILS(plan("flatten(); global_pool()"), "[B, H, W, C]");
  CHECK_FAILS(Conv2d(3, 2, 1)(zeros({1, 3, 8, 8})), "takes 3 channels", "last axis");
  CHECK_FAILS(conv2d(zeros({1, 2, 2, 1}), zeros({2, 1, 1, 1}), zeros({3})), "the bias is [3]");
  CHECK_FAILS(conv2d(zeros({1, 2, 2, 1}), zeros({2, 1, 1, 1}, DType::float64)), "cannot mix");
  const Context padded{.lengths = Tensor({1}, {1})};
  CHECK_FAILS(MaxPool2d(2)(zeros({1, 2, 2, 1}), padded), "without lengths");
  CHECK_FAILS(Conv1d(1, 1, 3, {.stride = 2})(zeros({1, 4, 1}), padded), "without lengths");
}

namespace {

/// A random layer on a random input: sizes that end in partial tiles, and that span several blocks.
struct RandomCase {
  std::string description;
  Shape input;
};

RandomCase random_case(int kind) {
  const auto pick = [](std::vector<int64_t> from) { return from[randint(0, std::ssize(from), {}).item()]; };
  const int64_t groups = pick({1, 1, 1, 3, 37}), kernel = pick({1, 2, 3, 4}), stride = pick({1, 1, 2, 3}),
                dilation = pick({1, 1, 2}), padding = pick({0, kernel / 2});
  const auto channels = [&] { return groups * (groups > 3 ? 1 : pick({1, 3, 8, 16, 21, 70 / groups})); };
  const int64_t out = channels();
  const std::string calls[] = {
      fmt::format("conv2d({}, {}, {}, {}, {}, dilation={})", out, kernel, stride, padding, groups, dilation),
      fmt::format("conv_transpose2d({}, {}, {}, {}, {}, {}, dilation={})", out, kernel, stride, padding,
                  stride - 1, groups, dilation),
      fmt::format("max_pool2d({}, {}, {})", kernel, stride, padding), fmt::format("group_norm({})", groups),
      "batch_norm()"};
  return {calls[kind % 5], {pick({1, 2, 5}), pick({7, 12, 17}), pick({7, 8, 19}), channels()}};
}

/// The result, and every gradient.
std::vector<Tensor> results(const Network& net, const Tensor& x, bool as_definition) {
  Tape tape({.higher_order = as_definition});
  std::vector<Tensor> sources = net.parameters();
  sources.push_back(x);
  const Tensor y = net(x);
  std::vector<Tensor> all = tape.gradient(sin(y), sources);
  all.push_back(y);
  return all;
}

}  // namespace

TEST_CASE("image convolutions that run in another form agree with their definitions") {
  const char* description =
      GENERATE("conv2d(2, 3)", "conv2d(1, 2, padding=1, dilation=3)", "conv2d(3, 2, padding=1)",
               "conv2d(3, 2, padding=2)", "conv2d(24, 3, 2, 1, 12)", "conv2d(12, 2, 1, 3, 12)",
               "conv_transpose2d(6, 2, 1, 3, 1, 3, dilation=2)");
  CAPTURE(description);
  const Tensor x = parameter(randn({2, 6, 7, 12}, DType::float64));
  const Network net(description, {.input = x.shape(), .dtype = DType::float64});
  const std::vector<Tensor> actual = results(net, x, false), expected = results(net, x, true);
  for (size_t k = 0; k < actual.size(); ++k) CHECK(near(actual[k], expected[k], 1e-10));
}

TEST_CASE("images with more channels than a packed block holds") {
  const std::string best = instruction_set();
  const Tensor x = parameter(randn({1, 2, 3, 270}, DType::float64));
  const Network net("conv2d(265, 2)", {.input = x.shape(), .dtype = DType::float64});
  const std::vector<Tensor> expected = results(net, x, true);
  for (const std::string& set : instruction_sets()) {
    set_instruction_set(set);
    const std::vector<Tensor> actual = results(net, x, false);
    for (size_t k = 0; k < actual.size(); ++k) CHECK(amax(abs(actual[k] - expected[k])).item() < 1e-12);
  }
  set_instruction_set(best);
}

TEST_CASE("the image kernels agree with their definitions, on every instruction set") {
  const std::string best = instruction_set();
  manual_seed(0);
  for (int i = 0; i < 60; ++i) {
    const RandomCase c = random_case(i < 40 ? i % 2 : i);
    Network net(c.description, {.input = c.input, .dtype = DType::float64});
    const Tensor x = parameter(randn(c.input).to(DType::float64));
    const std::vector<Tensor> expected = results(net, x, true);
    for (const DType dtype : {DType::float64, DType::float32}) {
      net.to(dtype);
      x.convert(dtype);
      for (const std::string& set : instruction_sets()) {
        CAPTURE(c.description, c.input, dtype, set);
        set_instruction_set(set);
        const std::vector<Tensor> actual = results(net, x, false);
        for (size_t k = 0; k < actual.size(); ++k)
          CHECK(near(actual[k].to(DType::float64), expected[k], dtype == DType::float64 ? 1e-10 : 5e-4));
      }
    }
  }
  set_instruction_set(best);
}

TEST_CASE("the image kernels give the same bits on any number of threads", "[threads]") {
  const int threads = num_threads();
  manual_seed(1);
  for (int i = 0; i < 25; ++i) {
    const RandomCase c = random_case(i);
    const Network net(c.description, {.input = c.input});
    const Tensor x = parameter(randn(c.input));
    set_num_threads(1);
    const std::vector<Tensor> expected = results(net, x, false);
    for (const int count : {2, 7}) {
      CAPTURE(c.description, c.input, count);
      set_num_threads(count);
      const std::vector<Tensor> actual = results(net, x, false);
      for (size_t k = 0; k < actual.size(); ++k) CHECK(same_bits(actual[k], expected[k]));
    }
  }
  set_num_threads(threads);
}
