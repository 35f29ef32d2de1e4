"""A small network that counts objects: it draws a density map, and adds that up in cells."""

import torch
from torch import nn


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU())
        self.density = nn.Conv2d(8, 1, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        density = self.density(self.features(image)).abs()
        return nn.functional.avg_pool2d(density, 4, divisor_override=1)


def make() -> tuple[nn.Module, tuple[torch.Tensor]]:
    torch.manual_seed(0)
    return Counter().eval(), (torch.randn(1, 3, 32, 32),)
