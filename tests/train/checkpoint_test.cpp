#include <thread>

#include <xtape/files.hpp>

#include "fit_support.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

FitOptions saving_to(const std::filesystem::path& path, std::function<bool()> should_stop = {}) {
  return {.epochs = 4,
          .batch = 8,
          .patience = 3,
          .schedule = warmup_cosine(0.05, 4, 28),
          .warmup = 4,
          .checkpoint = path,
          .resume = true,
          .settings = {{"colour", "red"}},
          .should_stop = std::move(should_stop)};
}

}  // namespace

TEST_CASE("a run stopped at any step goes on to the same bits") {
  const TempFolder folder;
  const std::string net = "linear(8); batch_norm(); feed_forward(16, dropout=0.2); linear()";
  Exercise whole(net);
  const FitStatus expected = whole.run(saving_to(folder / "whole"));

  for (const int stop : {1, 6, 7, 8, 20, 27}) {
    const auto path = folder / std::to_string(stop);
    const FitStatus stopped = Exercise(net).run(saving_to(path, stop_after(stop)));
    CHECK(stopped.step == stop);
    CHECK(!stopped.finished);

    Exercise resumed(net);
    manual_seed(99);
    CHECK(resumed.run(saving_to(path)).history == expected.history);
    CHECK(same_state(resumed.network.state(), whole.network.state()));
    CHECK((read_file(path) == read_file(folder / "whole")));
  }
}

TEST_CASE("a diverged run leaves its last finite checkpoint") {
  const TempFolder folder;
  FitOptions options = saving_to(folder / "run");
  options.schedule = [](int64_t step) { return step == 2 ? 1e40 : 1e-2; };
  options.checkpoint_seconds = GENERATE(0.0, 30.0);
  CHECK_FAILS(Exercise().run(options), "E_NUMERIC");
  const auto saved = read_safetensors(folder / "run").tensors;
  CHECK(saved.at("step").item() == (options.checkpoint_seconds == 0 ? 2 : 0));
  for (const auto& [name, tensor] : saved) CHECK(all_finite(tensor.to(DType::float64)));
}

TEST_CASE("a checkpoint is neither overwritten nor resumed by a different run") {
  const TempFolder folder;
  const auto path = folder / "run";
  Exercise().run(saving_to(path, stop_after(3)));
  const std::string before = read_file(path);
  CHECK(read_checkpoint_settings(path) == Settings{{"colour", "red"}});

  CHECK_FAILS(Exercise().run({.checkpoint = path}), "E_IO", "resume");
  CHECK_FAILS(Exercise("linear(9); linear()").run(saving_to(path)), "E_DATA", "n0.bias");
  Exercise other_data;
  other_data.y.mutable_data<float>()[0] += 1;
  CHECK_FAILS(other_data.run(saving_to(path)), "E_DATA", "training data");
  FitOptions options = saving_to(path);
  options.settings["colour"] = "blue";
  CHECK_FAILS(Exercise().run(options), "E_DATA", "colour", "red", "blue");
  CHECK((read_file(path) == before));
}

TEST_CASE("a newer or damaged checkpoint is refused") {
  const TempFolder folder;
  const auto path = folder / "run";
  Exercise().run(saving_to(path, stop_after(3)));
  Safetensors file = read_safetensors(path);

  file.tensors["weights.n0.bias"].mutable_data<float>()[0] = 0;
  write_safetensors(path, file.tensors, file.metadata);
  CHECK_FAILS(Exercise().run(saving_to(path)), "E_DATA", "checksum");
  file.tensors["weights.n0.bias"].mutable_data<float>()[0] = NAN;
  write_sealed(path, file);
  CHECK_FAILS(Exercise().run(saving_to(path)), "E_DATA", "NaN", "n0.bias");
  file.tensors["history"] = zeros({2, 2}, DType::float64);
  write_sealed(path, file);
  CHECK_FAILS(Exercise().run(saving_to(path)), "E_DATA", "history");
  file.metadata["xtape.checkpoint"] = "3";
  write_safetensors(path, file.tensors, file.metadata);
  CHECK_FAILS(Exercise().run(saving_to(path)), "E_DATA", "version 3", "newer");
  write_safetensors(path, file.tensors);
  CHECK_FAILS(read_checkpoint_settings(path), "E_DATA", "not an xtape checkpoint");
}

TEST_CASE("a parameter that only the optimizer holds is saved, and kept at its best") {
  const TempFolder folder;
  const auto run = [&](const std::string& name, std::function<bool()> should_stop) {
    Exercise e;
    const Tensor scale = parameter(ones({}));
    e.optimizer.add_group({scale});
    FitOptions options = saving_to(folder / name, std::move(should_stop));
    options.loss = [&](const Tensor& output, const Tensor& y) { return mse_loss(scale * output, y); };
    const FitStatus status = e.run(options);
    if (status.finished)
      CHECK(*status.best->valid_loss == Approx(options.loss(e.network(e.valid_x), e.valid_y).item()));
    return scale.item();
  };
  const double whole = run("whole", {});
  CHECK(run("cut", stop_after(3)) != whole);
  CHECK(run("cut", {}) == whole);
}

TEST_CASE("a stop cuts a slow validation short, and resuming makes it up") {
  const TempFolder folder;
  int gathered = 0;
  const auto run = [&](const std::string& name, bool slow) {
    Exercise e;
    const Dataset all{e.valid_x, e.valid_y};
    FitOptions options = saving_to(folder / name, [&] { return slow && gathered > 0; });
    options.valid = Dataset(all.rows(), [&](Dataset::Rows rows) {
      ++gathered;
      if (slow) std::this_thread::sleep_for(std::chrono::milliseconds(250));
      return all.gather(rows);
    });
    return fit(e.network, {e.x, e.y}, e.optimizer, options);
  };
  CHECK(run("cut", true).history.empty());
  CHECK(gathered == 1);
  CHECK(run("cut", false).history == run("whole", false).history);
}

TEST_CASE("a checkpoint of each format resumes") {
  const TempFolder folder;
  // This very run, stopped after ten steps.
  const std::string version = GENERATE("1", "2");
  std::filesystem::copy_file(fixture("train/checkpoint-v" + version + ".safetensors"), folder / "run");
  // Whole numbers, so that the data's checksum is the same on every machine.
  const Tensor x = reshape(arange(8), {8, 1});
  Network net("linear()", {{-1, 1}, {-1, 1}});
  Adam adam(net.parameters(), {.lr = 0.1});
  int steps_taken = 0;
  fit(net, {x, 2 * x + 1}, adam,
      {.steps = 400,
       .valid = {x, 2 * x + 1},
       .measure_every = 4,
       .checkpoint = folder / "run",
       .resume = true,
       .on_step = [&](const FitStatus&) { ++steps_taken; }});
  CHECK(steps_taken == 390);
  CHECK(near(net(full({1, 1}, 10)), {21}, 1e-3));
}
