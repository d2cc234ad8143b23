"""Trains with DDP on the CPU. Rank 1 has by far the most rows, and runs no other code."""

import torch
from torch import distributed, nn

distributed.init_process_group("gloo")
model = nn.parallel.DistributedDataParallel(
    nn.Sequential(nn.Linear(256, 512), nn.Tanh(), nn.Linear(512, 16))
)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-9)
for _ in range(60):
    optimizer.zero_grad()
    model(torch.rand(4096 if distributed.get_rank() == 1 else 16, 256)).square().mean().backward()
    optimizer.step()
distributed.destroy_process_group()
