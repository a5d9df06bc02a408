"""One training step of a small model with convolutions and attention. Its last argument is its exit code."""

import sys

import torch
from torch import nn

model = nn.Sequential(
    *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(2)),
    *(nn.TransformerEncoderLayer(16, 1, 32, dropout=0, batch_first=True), nn.Flatten(), nn.Linear(128, 5)),
)
optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
nn.functional.cross_entropy(model(torch.randn(2, 3, 10, 10)), torch.tensor([1, 4])).backward()
nn.utils.clip_grad_norm_(model.parameters(), 1.0)
optimizer.step()
sys.exit(int(sys.argv[-1]))
