"""Runs each ONNX file in a folder on the calls that export_onnx.cpp wrote beside it."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

DTYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int64)": np.int64,
    "tensor(string)": object,
}


def array_of(text: str, dtype: type) -> np.ndarray:
    shape, *elements = text.split("\n")
    return np.array(elements).astype(dtype).reshape(json.loads(shape))


def check(path: Path) -> None:
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    calls = sorted(path.parent.glob(f"{path.stem}.*.txt"))
    assert calls, "it has no calls"
    for call in calls:
        *texts, expected = call.read_text(encoding="utf-8").split("\n=\n")
        inputs = zip(session.get_inputs(), texts, strict=True)
        (output,) = session.run(["output"], {given.name: array_of(text, DTYPES[given.type]) for given, text in inputs})
        np.testing.assert_allclose(output, array_of(expected, output.dtype), rtol=1e-4, atol=1e-4, strict=True)


models = sorted(Path(sys.argv[1]).glob("*.onnx"))
failures = 0
for model in models:
    try:
        check(model)
    except Exception as error:
        failures += 1
        print(f"{model.name}: {error}")
print(f"{len(models) - failures} of {len(models)} models agree with ONNX Runtime {onnxruntime.__version__}")
sys.exit(1 if failures or not models else 0)
