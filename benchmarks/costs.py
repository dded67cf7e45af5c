"""Measures peak memory, two runs on the same cores, and a block composed by hand."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from network import Workload

HERE = Path(__file__).parent


def peak_megabytes(command: list[str]) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def bench(xtape: str, workloads: Path, seconds: float) -> list[str]:
    return [xtape, "bench", "--json", "--workloads", str(workloads), "--seconds", str(seconds)]


def step_times(command: list[str], copies: int = 1) -> list[float]:
    """Each workload's mean time over so many processes at once; the best of three tries."""

    def one_try() -> list[float]:
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(copies)]
        lines = [process.communicate()[0].splitlines() for process in processes]
        return [sum(json.loads(line)["step_us"] for line in same) / copies for same in zip(*lines, strict=True)]

    return [min(times) for times in zip(*(one_try() for _ in range(3)), strict=True)]


def composed(shape: list[int], hidden: int) -> list[Workload]:
    networks = [f"feed_forward({hidden}, dropout=0.1)", f"linear({hidden}); gelu(); dropout(0.1); linear()"]
    return [{"name": text, "network": text, "loss": "mse", "input": shape, "output": shape} for text in networks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtape", help="path of the xtape program")
    xtape = parser.parse_args().xtape
    lists = [json.loads((HERE / name).read_text()) for name in ["workloads.json", "images.json", "sequences.json"]]
    standard = {workload["name"]: workload for workloads in lists for workload in workloads}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "workloads.json")
        for name in ["char_gpt", "ffn_large", "colour_cnn", "lstm_words", "gru_chars"]:
            file.write_text(json.dumps([standard[name]]))
            peer = ["--workloads", str(file), "--as-peer", json.dumps(["torch", {name: 1}])]
            ours = peak_megabytes(bench(xtape, file, 0.5))
            theirs = peak_megabytes([sys.executable, str(HERE / "steps.py"), xtape, *peer])
            print(f"peak memory, {name}: xtape {ours:.0f} MB, PyTorch {theirs:.0f} MB")
        for name in ["ffn_seq", "mlp_images", "char_gpt"]:
            file.write_text(json.dumps([standard[name]]))
            alone, together = (step_times(bench(xtape, file, 1), copies)[0] for copies in (1, 2))
            print(f"two runs at once, {name}: {together / alone:.2f} times as long")
        for shape, hidden in [([32, 32], 96), ([1024, 128], 512), ([512, 512], 2048)]:
            file.write_text(json.dumps(composed(shape, hidden)))
            fused, by_hand = step_times(bench(xtape, file, 0.3))
            print(f"composed by hand, {shape} through {hidden}: {by_hand / fused:.2f} times as long")


if __name__ == "__main__":
    main()
