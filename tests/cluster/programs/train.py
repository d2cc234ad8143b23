"""Trains with DDP on the CPU, and records each rank twice. Rank 1 has by far the most rows."""

import json
from pathlib import Path

import torch
from torch import distributed, nn, profiler

distributed.init_process_group("gloo")
rank = distributed.get_rank()
model = nn.parallel.DistributedDataParallel(
    nn.Sequential(nn.Linear(256, 512), nn.Tanh(), nn.Linear(512, 16))
)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-9)


def record(folder: str, with_stack: bool) -> None:
    with profiler.profile(
        schedule=profiler.schedule(wait=0, warmup=2, active=5, repeat=1),
        on_trace_ready=profiler.tensorboard_trace_handler(folder, use_gzip=with_stack),
        with_stack=with_stack,
    ) as recording:
        for _ in range(7):
            optimizer.zero_grad()
            model(torch.rand(16384 if rank == 1 else 16, 256)).square().mean().backward()
            optimizer.step()
            recording.step()
    times = {row.key: row.self_cpu_time_total for row in recording.key_averages()}
    Path(f"{folder}.{rank}.json").write_text(json.dumps(times))
    distributed.barrier()


record("operators", False)
record("stacks", True)
distributed.destroy_process_group()
