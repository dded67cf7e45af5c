// ONNX files, and what an export refuses.
#include <cstdlib>

#include <fmt/ranges.h>

#include <xtape/linalg.hpp>
#include <xtape/onnx.hpp>
#include <xtape/xtensor.hpp>

#include "exportable.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// A folder of models, each with calls and their results, as check_onnx.py reads them.
class OnnxCases {
 public:
  std::filesystem::path model(const std::string& name) {
    name_ = name, calls_ = 0;
    return folder.path() / (name + ".onnx");
  }
  /// Each input is its shape and then its elements, a line each.
  void call(std::vector<std::string> inputs, const Tensor& expected) {
    inputs.push_back(lines(expected));
    folder.write(fmt::format("{}.{}.txt", name_, calls_++), fmt::format("{}", fmt::join(inputs, "\n=\n")));
  }
  static std::string lines(const Tensor& x) {
    return fmt::format("{}\n{}", x.shape(), fmt::join(values(x), "\n"));
  }

  TempFolder folder;

 private:
  std::string name_;
  int calls_ = 0;
};

/// The refusal of a function as the second layer of a block.
Verdict refused(const Function& function, std::vector<std::string> words) {
  Sequential outer;
  outer.add("block", Sequential(Linear(4, 4), Lambda(function)));
  const TempFolder folder;
  words.insert(words.end(), {"E_CONSTRAINT", "block.1", "cannot be exported"});
  const Verdict verdict = fails_with([&] { export_onnx(outer, randn({2, 4, 4}), folder / "m.onnx"); }, words);
  return exists(folder / "m.onnx") ? Verdict{false, "it left a file"} : verdict;
}

}  // namespace

// It needs python with onnx and onnxruntime, so it runs only when it is asked for, as .ci/onnx does.
TEST_CASE("ONNX Runtime gives what xtape gives, at other sizes than the example's", "[.onnx]") {
  OnnxCases cases;
  const NoGrad inference;
  for (const SampleNetwork& sample : sample_networks()) {
    const Model model = sample.model();
    export_onnx(model, cases.model(sample.name));
    for (const auto& [batch, more] : {std::pair{1, 0}, {4, 5}, {6, -2}}) {
      const Tensor x = sample.example(
          sample.input.with(0, batch).with(1, sample.input[1] + (sample.name == "flat" ? 0 : more)));
      cases.call({OnnxCases::lines(x)}, model.predict(x));
    }
  }
  std::map<std::string, Function> functions = sample_functions();
  for (const auto& [name, function] : functions) {
    export_onnx(Lambda(function), randn({2, 6, 4}), cases.model(name));
    for (const Tensor& x : {randn({1, 1, 4}), randn({4, 11, 4})})
      cases.call({OnnxCases::lines(x)}, function(x));
  }

  const Function squeezed = [](const Tensor& x) { return squeeze(sum(x, 1, true)); };
  export_onnx(Lambda(squeezed), randn({1, 3}), cases.model("squeezed"));
  const Tensor rows = randn({4, 3});
  cases.call({OnnxCases::lines(rows)}, squeezed(rows));

  const Function cropped = [](const Tensor& x) { return sum(slice(x, 1, 0, 5000), 1); };  // beyond any trace
  export_onnx(Lambda(cropped), ones({1, 3}), cases.model("cropped"));
  cases.call({OnnxCases::lines(ones({1, 6000}))}, full({1}, 5000));

  const DecoderLayer decoder(4, 2, 6, {.dropout = 0, .causal = true});
  const auto decode = [&](const std::vector<Tensor>& in) {
    return decoder(in[0], in[1], {.visible = in[2]});
  };
  export_onnx(decoder, {{"x", randn({2, 5, 4})}, {"memory", randn({2, 3, 4})}, {"visible", ones({2, 5, 5})}},
              decode, cases.model("decoder"));
  const std::vector<Tensor> given = {randn({3, 7, 4}), randn({3, 9, 4}), randn({3, 7, 7}) > 0};
  cases.call({OnnxCases::lines(given[0]), OnnxCases::lines(given[1]), OnnxCases::lines(given[2])},
             decode(given));

  const Model arrays =
      shaken(prepare({.tensors = {randn({20, 3}) * 5, randn({20}) + 9}}, {}).encoding, "linear(8); linear()");
  export_onnx(arrays, cases.model("arrays"));
  cases.call({OnnxCases::lines(rows * 40)}, arrays.predict(rows * 40));

  const std::string shops = lines_of("output,place,code,sold,kind", 90, [](int i) {
    const char *places[] = {"Évry", "EU", "a.b (c)", "New York", "東京", ""},
               *codes[] = {"12", "3.1", "3.10", "x"};
    return fmt::format("{},{},{},2024-01-{},{}", i % 7 ? std::to_string(i % 11) : "", places[i % 6],
                       codes[i % 4], 10 + i % 20, "abc"[i % 3]);
  });
  const Model table =
      shaken(prepared(shops, {.targets = {"kind"}, .categorical = {"code"}}).encoding, "linear(8); linear()");
  export_onnx(table, cases.model("table"));
  cases.call({"[7]\n3\nnan\n1e9\n4\n5\n6\n7", "[7]\néVRY\n eu \naxb (c)\na.b (C)\nnew  york\nN/A\n東京",
              "[7]\n12.0\n3.1\n3.10\n12.000\nX\n\n13", "[7]\n19733\n19734\nnan\n19736\n19737\n19738\n19739"},
             table.predict(table_of(
                 "output,place,code,sold\n3,éVRY,12.0,2024-01-11\n,eu,3.1,2024-01-12\n1e9,axb (c),3.10,\n"
                 "4,a.b (C),12.000,2024-01-14\n5,new  "
                 "york,X,2024-01-15\n6,N/A,,2024-01-16\n7,東京,13,2024-01-17\n")));

  const std::string levels = lines_of("level", 30, [](int i) { return std::to_string(i % 7); });
  const Model series = shaken(prepared(levels, {.targets = {"level"}, .window = 3, .horizon = 2}).encoding,
                              "gru(4); pool_tokens('last'); linear()");
  export_onnx(series, cases.model("series"));
  cases.call({OnnxCases::lines(rows)}, series.predict(unsqueeze(rows, -1)));

  export_onnx(forecaster(), cases.model("forecaster"));
  std::vector<std::string> columns;
  for (const Tensor& column : unbind(sales_windows(true), 2)) columns.push_back(OnnxCases::lines(column));
  cases.call(columns, forecaster().predict(sales_windows(false)));

  const std::string command =
      fmt::format("python '{}' '{}'", fixture("model/check_onnx.py").string(), cases.folder.path().string());
  CHECK(std::system(command.c_str()) == 0);
}

TEST_CASE("an ONNX file does not grow with the example's length, and leaves the module as it was") {
  const TempFolder folder;
  Sequential module(Lstm(3, 5), Dropout(), EncoderLayer(5, 1, 4, {.causal = true}), Conv1d(5, 2, 3));
  export_onnx(module, randn({1, 4, 3}), folder / "short.onnx");
  export_onnx(module, randn({3, 40, 3}), folder / "long.onnx");
  CHECK(xtape::read_file(folder / "short.onnx") == xtape::read_file(folder / "long.onnx"));
  CHECK(module.training());
  CHECK(!tracing());

  module.tensor("3.bias").assign(full({2}, NAN));
  CHECK_FAILS(export_onnx(module, randn({1, 4, 3}), folder / "nan.onnx"), "E_NUMERIC", "3.bias");
}

TEST_CASE("an ONNX file declares the one size that its graph holds for") {
  const auto takes_any_length = [](const Module& module) {
    const TempFolder folder;
    export_onnx(module, randn({2, 8, 8, 1}), folder / "m.onnx");
    return xtape::read_file(folder / "m.onnx").find("input_0_axis_1") != std::string::npos;
  };
  CHECK(takes_any_length(Sequential(MaxPool2d(4), GlobalPool())));
  const auto against_its_mean = [](const Tensor& x) {
    return conv2d(x, permute(mean(x, 0, true), {0, 3, 1, 2}));
  };
  CHECK(takes_any_length(Lambda(against_its_mean)));
  CHECK(!takes_any_length(Sequential(MaxPool2d(4), Flatten(), Linear(4, 1))));
  CHECK(!takes_any_length(Lambda([](const Tensor& x) { return stack(unbind(x, 1)); })));
  CHECK(!takes_any_length(Lambda([](const Tensor& x) { return x * std::min<int64_t>(x.shape()[1], 500); })));
}

TEST_CASE("an export refuses by name what it would otherwise freeze") {
  using T = const Tensor&;
  CHECK(refused([](T x) { return sum(x).item() > 0 ? x : -x; }, {"item"}));
  CHECK(refused([](T x) { return x * x.data<float>()[0]; }, {"data"}));
  CHECK(refused([](T x) { return x + randn_like(x); }, {"random"}));
  CHECK(refused([](T x) { return inv(x + 9 * eye(4)); }, {"inv"}));
  CHECK(refused([](T x) { return masked_select(x, x > 0); }, {"masked_select"}));
  CHECK(refused([](T x) { return lgamma(x); }, {"lgamma"}));
  CHECK(refused([](T x) { return jvp([](T v) { return v * v; }, x, x).product; }, {"Tape"}));
  CHECK(refused(
      [](T x) {
        Tensor out = compute<float>([](auto& a) { return a * a * a; }, x);
        record("cube", out, saved(x), wrt(x, [](T g, T x) { return 3 * g * x * x; }));
        return out;
      },
      {"cube"}));
  CHECK(refused(
      [](T x) {
        Tensor out = zeros_like(x);
        out[0].assign(x[0]);
        return out;
      },
      {"assign"}));
  CHECK(refused(
      [](T x) {
        Tape tape;
        return tape.gradient(sum(x * x), {x})[0];
      },
      {"Tape"}));

  // These work at any batch size, but no one graph does what they do.
  CHECK(refused([](T x) { return stack(unbind(exp(x))); }, {"size"}));
  CHECK(refused([](T x) { return x.shape()[0] == 1 ? exp(x) : tanh(x); }, {"size"}));
  CHECK(refused([](T x) { return x * std::min<int64_t>(x.shape()[0], 100); }, {"size"}));
  CHECK(refused([](T x) { return x * Tensor(std::vector<float>(x.size(), 2), x.shape()); }, {"size"}));
}

TEST_CASE("a tensor that a module keeps from an export is an ordinary one") {
  Tensor kept;
  export_onnx(Lambda([&](const Tensor& x) { return kept = x * 0 + 2; }), ones({1, 1}),
              TempFolder() / "m.onnx");
  CHECK(mean(kept).item() == 2);
}
