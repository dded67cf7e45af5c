"""What the comparisons share."""

import statistics
import time
from collections.abc import Callable


def median_microseconds(call: Callable[[], object], seconds: float) -> float:
    """The median of at least five calls, after three to warm up: the same method as `xtape bench`."""
    for _ in range(3):
        call()
    samples: list[float] = []
    spent = 0.0
    while len(samples) < 5 or spent < seconds:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
        spent += samples[-1]
    return 1e6 * statistics.median(samples)


def summary(ratios: list[float]) -> str:
    return f"{len(ratios)} cases: geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x"
