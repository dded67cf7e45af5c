"""PyTorch's SparseAdam on the tables of scaling.cpp, at the better of one thread and two. Prints microseconds."""

import torch
from timing import median_microseconds

BATCH, WIDTH = 256, 64


def time_table(rows: int, threads: int) -> float:
    torch.set_num_threads(threads)
    table, target = torch.nn.Embedding(rows, WIDTH, sparse=True), torch.randn(BATCH, WIDTH)
    optimizer = torch.optim.SparseAdam(table.parameters())

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(table(torch.randint(rows, (BATCH,))), target).backward()
        optimizer.step()

    return median_microseconds(step, 0.3)


if __name__ == "__main__":
    for size in (1_000, 250_000, 1_000_000):
        print(f"SparseAdam on {size} rows: {min(time_table(size, threads) for threads in (1, 2)):.1f} a step")
