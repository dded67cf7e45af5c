#include <cmath>
#include <thread>

#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

/// Loads a saved model after a change to its file.
Model load_changed(const std::function<void(Safetensors&)>& change) {
  const TempFolder folder;
  Safetensors file = read_safetensors(fixture("model/fixtures/version1.safetensors"));
  change(file);
  write_safetensors(folder / "m", file.tensors, file.metadata);
  return Model::load(folder / "m");
}

Model load_with(const std::string& key, const std::string& from, const std::string& to) {
  return load_changed(
      [&](Safetensors& file) { file.metadata.at(key) = replaced(file.metadata.at(key), from, to); });
}

}  // namespace

TEST_CASE("a model file of version 1 still opens") {
  // price = 100 + 10 * (2 * (weight - 8) / 4 + 3 * [frame is carbon] - [frame is steel] + 0.5)
  const Model model = Model::load(fixture("model/fixtures/version1.safetensors"));
  CHECK(near(model.predict(Model::Row{{"weight", "10"}, {"frame", "Carbon"}}), {145}));
  CHECK(csv_of(model, "note;Frame;weight\n007;steel;6,0\n=1+1;wood;\n", {"note"}) ==
        "note,price\n007,85\n'=1+1,105\n");
}

TEST_CASE("a model predicts alike from a table, a row and a tensor, and after saving") {
  const TempFolder folder;
  const Prepared data = prepared(bicycles(), {.targets = {"price"}, .valid_fraction = 0});
  const Model model = model_for(data.encoding, "linear(8); batch_norm(); dropout(); linear()");
  const Tensor all = model.predict(table_of(bicycles()));
  CHECK(near(all, data.encoding.decode(model.network()(everything(data.train).x))));
  CHECK(near(model.predict({{"weight", "7.25"}, {"gears", "1"}, {"frame", "steel"}}), slice(all, 0, 0, 1)));
  CHECK(near(model.predict(Tensor({7.25, 1.0, 2.0}, {1, 3})), slice(all, 0, 0, 1)));
  CHECK_FAILS(model.predict(ones({1, 5})), "E_CONSTRAINT", "[-1, 3]");
  CHECK_FAILS(model.predict(Model::Row{{"weight", "7"}, {"frame", "steel"}}), "E_DATA", "gears");

  model.save(folder / "model.safetensors");
  const GeneratorState before = generator_state();
  CHECK(same_bits(Model::load(folder.path()).predict_file({folder.write("t.csv", bicycles())}), all));
  CHECK(generator_state() == before);
}

TEST_CASE("a program can save a bare network as a model") {
  const TempFolder folder;
  Network network("linear(4); gelu(); linear(2)", {.input = {-1, 3}});
  network.to(DType::float64);
  const Tensor x = randn({3000, 3}, DType::float64) * 100, expected = network(x);
  Model(std::move(network)).save(folder / "m");
  CHECK(near(Model::load(folder / "m").predict(x), expected, 1e-12));
  CHECK(Model::load(folder / "m").predict(zeros({0, 3})).shape() == Shape{0, 2});
}

TEST_CASE("after training, the model decides what a column is") {
  const Prepared data = prepared(bicycles(), {.targets = {"frame"}, .categorical = {"gears"}});
  const Model model = model_for(data.encoding);
  Notes notes;
  const Tensor p = model.predict(table_of("price,extra,gears,weight\n900,x,2.0,8\n900,y,77,\n"), &notes);
  CHECK(near(sum(p, 1), {1, 1}));
  CHECK(noted(notes, {"gears", "unseen", "77", "line 3"}));
  CHECK(noted(notes, {"weight", "missing", "line 3", "the mean"}));
  CHECK(model.labels(Tensor({0.1, 0.7, 0.2}, {1, 3})) == std::vector<std::string>{"carbon"});
  CHECK_FAILS(model.predict(table_of("price,gears,weight\ncheap,2,8\n")), "E_DATA", "line 2", "cheap");
  const TempFolder folder;
  const DataSource wooden{folder.write("t.csv", bicycles() + "8,3,wood,900\n")};
  CHECK_FAILS(read_examples(wooden, data.encoding, {}, notes), "E_DATA", "line 42", "wood", "unseen label");
  CHECK_FAILS(prepare(wooden, {.targets = {"price"}}, &data.encoding), "E_CONSTRAINT", "frame");
}

TEST_CASE("a table with no header may lack its target") {
  const Model model = model_for(prepared(bicycles(""), {.targets = {"1"}}).encoding);
  CHECK(csv_of(model, bicycles("", "{1},{2},{3}")) == csv_of(model, bicycles("")));
}

TEST_CASE("classes stay text in a spreadsheet") {
  const std::string text = replaced(replaced(bicycles(), "steel", "=1+1"), "carbon", "\"a,\"\"b\"\"\"");
  const Model model = model_for(prepared(text, {.targets = {"frame"}}).encoding);
  const std::string csv = csv_of(model, text, {"frame"});
  CHECK(csv.starts_with("frame,frame,p_=1+1,\"p_a,\"\"b\"\"\",p_alloy\n'=1+1,"));
  CHECK(csv.find("\n=") == std::string::npos);
  CHECK(csv.find(",=") == std::string::npos);
}

TEST_CASE("a damaged model file is refused before anything is built") {
  CHECK_FAILS(load_with("xtape.model_version", "1", "3"), "E_DATA", "version", "newer");
  CHECK_FAILS(load_with("xtape.description", "linear()", "linear(1000000); linear(1000000); linear()"),
              "E_DATA", "does not match");
  CHECK_FAILS(load_with("xtape.description", "linear()", "mine(); linear()"), "mine", "register_layer");
  CHECK_FAILS(load_with("xtape.encoding", "\"steel\"", "\"steel\",\"wood\""), "E_DATA", "do not fit");
  CHECK_FAILS(load_with("xtape.encoding", "\"scale\":4", "\"scale\":0"), "E_DATA", "scale");
  CHECK_FAILS(load_with("xtape.encoding", "\"kind\"", "\"sort\""), "E_DATA", "damaged");
  CHECK_FAILS(load_with("xtape.encoding", "{", std::string(100, '[')), "E_DATA", "64 deep");
  CHECK_FAILS(load_changed([](Safetensors& file) { file.tensors["more"] = ones({1}); }), "E_DATA",
              "does not match");
  CHECK_FAILS(load_changed([](Safetensors& file) { file.metadata.clear(); }), "E_DATA", "not an xtape model");
}

TEST_CASE("threads may share a model") {
  const Model model = model_for(prepared(bicycles()).encoding);
  const Table table = table_of(bicycles());
  std::vector<Tensor> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Tensor& result : results) {
    threads.emplace_back([&] {
      for (int i = 0; i < 50; ++i) result = model.predict(table);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const Tensor& result : results) CHECK(same_bits(result, model.predict(table)));
}
