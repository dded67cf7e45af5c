"""Times a training step of each workload in xtape and in its peers, turn about, and prints a table."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from network import Workload
from timing import median_microseconds, summary


def peer_microseconds(peer: str, workload: Workload, steps: int, seconds: float) -> float:
    if peer == "jax":
        from peer_jax import training_steps

        return median_microseconds(training_steps(workload, steps), seconds) / steps
    from peer_torch import training_step

    return median_microseconds(training_step(workload, peer == "torch.compile"), seconds)


def output_of(command: list[str], cores: list[int]) -> str:
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]
    return subprocess.check_output(pinned, env=os.environ | {"OMP_NUM_THREADS": str(len(cores))}, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtape", help="path of the xtape program")
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("workloads.json"))
    parser.add_argument("--peers", default="torch,torch.compile,jax")
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    workloads = json.loads(args.workloads.read_text())
    if args.as_peer:
        peer, steps = json.loads(args.as_peer)
        print(json.dumps({w["name"]: peer_microseconds(peer, w, steps[w["name"]], args.seconds) for w in workloads}))
        return

    cores = sorted(os.sched_getaffinity(0))
    flags = ["--workloads", str(args.workloads), "--seconds", str(args.seconds)]
    peers = args.peers.split(",")
    runs: dict[str, list[dict[str, float]]] = {who: [] for who in ["xtape", *peers]}
    # Everyone counts at their best run, and each peer has the choice of one core or all.
    for peer in peers * args.rounds:
        lines = map(json.loads, output_of([args.xtape, "bench", "--json", *flags], cores).splitlines())
        runs["xtape"].append({line["name"]: line["step_us"] for line in lines})
        steps = {name: max(1, int(5000 / time)) for name, time in runs["xtape"][0].items()}
        command = [sys.executable, __file__, args.xtape, *flags, "--as-peer", json.dumps([peer, steps])]
        runs[peer] += [json.loads(output_of(command, allowed)) for allowed in (cores[:1], cores)]

    print("| workload |", " | ".join(runs), "| ratio |")
    ratios = []
    for name in runs["xtape"][0]:
        times = [min(run[name] for run in own) for own in runs.values()]
        ratios.append(min(times[1:]) / times[0])
        print(f"| {name} |", " | ".join(f"{time:,.0f}" for time in times), f"| {ratios[-1]:.2f} |")
    print(summary(ratios))


if __name__ == "__main__":
    main()
