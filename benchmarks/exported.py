"""Times one row through exported headers, beside ONNX Runtime's C++ interface on one thread."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from network import Workload
from timing import summary

HERE = Path(__file__).resolve().parent
TIMER = """
#include <cmath>
#include <cstdio>
#include <onnxruntime_cxx_api.h>

#include "model.hpp"
#include <xtape/detail/timing.hpp>

template <class Output>
const double* values_of(const Output& output) {
  if constexpr (requires { output.probabilities; }) return output.probabilities.data();
  else return output.data();
}

int main() {
  static model::Input row;
  static model::Output result;
  for (size_t i = 0; i < row.size(); ++i) row[i] = i * 7 % 5;
  using Number = std::conditional_t<std::is_integral_v<model::Input::value_type>, int64_t, float>;
  std::vector<Number> numbers(row.begin(), row.end());
  const std::vector<int64_t> shape = {SHAPE};

  Ort::Env environment;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(environment, "model.onnx", options);
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto input = Ort::Value::CreateTensor(memory, numbers.data(), numbers.size(), shape.data(), shape.size());
  const char *input_name = "input", *output_name = "output";
  const Ort::RunOptions run;
  Ort::Value output{nullptr};

  void (*volatile predict)(const model::Input&, model::Output&) = model::predict;  // or the calls could be merged
  const auto run_session = [&] { session.Run(run, &input_name, &input, 1, &output_name, &output, 1); };
  const auto microseconds = [](auto call) {
    return 1e5 * xtape::cli::median_seconds([&] { for (int i = 0; i < 10; ++i) call(); }, 0.15);
  };
  double header = HUGE_VAL, runtime = HUGE_VAL;
  for (int round = 0; round < 3; ++round) {
    header = std::min(header, microseconds([&] { predict(row, result); }));
    runtime = std::min(runtime, microseconds(run_session));
  }
  std::printf("%f %f", header, runtime);
  for (size_t i = 0; i < output.GetTensorTypeAndShapeInfo().GetElementCount(); ++i)
    if (!(std::abs(values_of(result)[i] - output.GetTensorData<double>()[i]) < 1e-4)) return 1;
}
"""


def build_timer(xtape: Path, runtime: Path, workload: Workload, folder: Path) -> None:
    """Trains the network for a step on noise, exports it both ways and compiles as a user would."""
    generator = np.random.default_rng(0)
    rows, classes = max(workload["input"][0], 200), workload["output"][-1]
    x_shape, y_shape = ([rows, *workload[part][1:]] for part in ("input", "output"))
    tokens = workload.get("tokens")
    np.save(folder / "x", generator.integers(tokens, size=x_shape) if tokens else generator.normal(size=x_shape))
    labels = np.arange(np.prod(y_shape[:-1])).reshape(y_shape[:-1]) % classes
    np.save(folder / "y", labels if workload["loss"] == "cross_entropy" else generator.normal(size=y_shape))
    (folder / "main.cpp").write_text(TIMER.replace("SHAPE", ", ".join(map(str, [1, *x_shape[1:]]))))
    train = ["train", "x.npy", "--labels", "y.npy", "--net", workload["network"], "--loss", workload["loss"]]
    includes = [f"-I{HERE.parent}/apps/include", f"-I{runtime}/include/onnxruntime/core/session"]
    libraries = [f"-L{runtime}/lib", f"-Wl,-rpath,{runtime}/lib", "-lonnxruntime"]
    for command in [
        [str(xtape), *train, "--steps", "1", "--out", "run"],
        [str(xtape), "export", "run", "--to", "model.hpp"],
        [str(xtape), "export", "run", "--to", "model.onnx"],
        ["g++", "-std=c++20", "-O2", "-march=native", *includes, "main.cpp", *libraries],
    ]:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtape", type=Path, help="path of the xtape program")
    parser.add_argument("runtime", type=Path, help="a conda environment that has onnxruntime-cpp")
    parser.add_argument("--names", default="ffn_tiny,causal_conv,small_cnn,encoder,lstm_signal", help="of workloads")
    arguments = parser.parse_args()
    workloads = {one["name"]: one for file in HERE.glob("*.json") for one in json.loads(file.read_text())}
    ratios = []
    for name in arguments.names.split(","):
        with tempfile.TemporaryDirectory() as folder:
            build_timer(arguments.xtape.resolve(), arguments.runtime.resolve(), workloads[name], Path(folder))
            header, runtime = map(float, subprocess.check_output(["./a.out"], cwd=folder).split())
        ratios.append(runtime / header)
        print(f"{name}: header {header:.2f} us, ONNX Runtime {runtime:.2f} us, {ratios[-1]:.2f}x")
    print(summary(ratios))


if __name__ == "__main__":
    main()
