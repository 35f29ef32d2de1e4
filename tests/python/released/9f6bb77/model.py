import torch


class Wave(torch.nn.Module):
    def forward(self, x):
        return (x * 2).cos().sum()


def make():
    return Wave().eval(), (torch.linspace(-1, 1, 40).reshape(2, 20),)
