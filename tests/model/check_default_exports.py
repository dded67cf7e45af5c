"""Trains the command line's default models, and holds both of their exports to `xtape predict`."""

import csv
import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROWS = 120
X = np.random.default_rng(0).normal(size=ROWS)
FRAMES = ["steel", "alloy", "carbon"]
PROGRAM = """
#include <cstdio>
#include "model.hpp"
int main() {{
  constexpr double nan = model::missing;
  model::Output output;
  model::predict({}, output);
  std::printf("%.17g", output.{});
  static_cast<void>(nan);
}}
"""


def run(folder: str, *command: str) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def check(columns: dict[str, list], flags: list[str], row: int, outputs: list[str]) -> None:
    """`row` is the one to predict, or the last of a window. The target is y."""
    with tempfile.TemporaryDirectory() as folder:
        lines = [columns, *zip(*columns.values(), strict=True)]
        Path(folder, "t.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
        run(folder, "xtape", "train", "t.csv", "--target", "y", "--steps", "20", "--out", "run", *flags)
        predicted = list(csv.DictReader(run(folder, "xtape", "predict", "run", "t.csv").splitlines()))[row]
        expected = [float(predicted[name]) for name in outputs]
        for ending in ["onnx", "hpp"]:
            run(folder, "xtape", "export", "run", "--to", f"model.{ending}")

        onnx.checker.check_model(f"{folder}/model.onnx", full_check=True)
        session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
        feed = {}
        for given in session.get_inputs():
            name, _, lead = given.name.partition("+")
            end, window = row + 1 + int(lead or 0), math.prod(given.shape[1:])
            cells = np.array(columns[name][end - window : end], object if "string" in given.type else float)
            feed[given.name] = cells.reshape([1, *given.shape[1:]])
        np.testing.assert_allclose(session.run(None, feed)[0], [expected], rtol=1e-4)

        positions = zip(*(cells.ravel().tolist() for cells in feed.values()), strict=True)
        rows = ["{" + ", ".join(map(repr, cells)).replace("'", '"') + "}" for cells in positions]
        literal = rows[0] if len(rows) == 1 else "{{" + ", ".join(rows) + "}}"
        Path(folder, "main.cpp").write_text(PROGRAM.format(literal, outputs[-1].replace("+", "_")))
        run(folder, "g++", "-std=c++17", "main.cpp")
        np.testing.assert_allclose(float(run(folder, "./a.out")), expected[-1], rtol=1e-4)


# A heavy-tailed target.
check({"x": X.tolist(), "frame": FRAMES * (ROWS // 3), "y": np.exp(3 * X).tolist()}, [], 7, ["y"])

# A series that outgrows its range, with a gap and an input that is known ahead.
promo = (X > 0.5).astype(float)
level = (1.03 ** np.arange(ROWS) * (10 + 2 * promo)).tolist()
level[-6] = math.nan
flags = ["--window", "6", "--horizon", "2", "--known", "promo"]
check({"promo": promo.tolist(), "y": level}, flags, ROWS - 4, ["y+1", "y+2"])
print("The default models' exports agree with predict")
