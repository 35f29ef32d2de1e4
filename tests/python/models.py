"""Models for the tests of `check` and `lint`. Each function gives a module and its inputs."""

import torch
from torch import nn


class Call(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class Head(nn.Module):
    def forward(self, x):
        return nn.functional.avg_pool2d(x, 2, divisor_override=3)


class Classifier(nn.Module):
    """ONNX Runtime gets both its pooling and its loss wrong."""

    def __init__(self):
        super().__init__()
        blocks = [nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.ReLU(True)) for _ in range(3)]
        self.stem, self.head = nn.Sequential(*blocks), Head()

    def forward(self, image, *, target):
        scores = self.head(self.stem(image)).mean((2, 3))
        loss = nn.functional.cross_entropy(scores * 20, target, label_smoothing=0.2)
        return {"scores": scores, "more": [loss]}


def classifier():
    torch.manual_seed(0)
    return Classifier(), (torch.randn(2, 4, 8, 8),), {"target": torch.tensor([1, 3])}


def overflowing():
    torch.manual_seed(0)
    layers = [nn.Linear(8, 8), Call(lambda x: x * 1e3), nn.Tanh(), Call(lambda x: (x * 300) ** 2)]
    return nn.Sequential(*layers), torch.randn(2, 8)


def batched():
    class Mean(nn.Module):
        def forward(self, x):
            return x.view(x.shape[0] * 2, -1).sum(0)

    return Mean(), torch.randn(4, 6), {}, {"x": {0: torch.export.Dim("batch", max=64)}}


def unexportable():
    return Call(lambda x: x if x.sum() > 0 else -x), torch.ones(2)


class Remembering(nn.Module):
    """Has a cache that its result depends on, and a total that it does not."""

    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.ones(6, 2))
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x, place):
        self.total.add_(x.sum(0))
        self.cache.index_copy_(0, place, x[:1])
        return self.cache.sum(0) * x


def remembering():
    shapes = {"x": {0: torch.export.Dim("rows", max=8)}, "place": None}
    return Remembering(), (torch.tensor([[2.0, 3], [4, 5], [6, 7]]), torch.tensor([2])), {}, shapes


def remembering_functionally():
    return torch.export.export(*remembering()[:2]).run_decompositions()


def boxed():
    class Box:
        def __init__(self, inside):
            self.inside = inside

    return Call(lambda x: (x + 1, {"box": Box(x.exp())})), torch.ones(3)


def faint_norm():
    """Core ML's converter has a kernel for this norm, which adds its epsilon after rescaling."""
    return torch.nn.RMSNorm(8, eps=1e-2).eval(), (torch.linspace(-0.1, 0.1, 16).view(2, 8),)


def sliced():
    return Call(lambda x: -x), torch.arange(40.0).view(5, 8)[1:, ::2]


def huge():
    return Call(lambda x: x[:4].exp()), torch.full((2**27,), 3, dtype=torch.uint8)


def reassigning():
    """Puts a new tensor in a buffer's place, and has a hook that halves its weight's gradient."""

    class Reassigning(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))
            self.weight = torch.nn.Parameter(torch.ones(3))
            self.weight.register_hook(lambda gradient: gradient / 2)

        def forward(self, x):
            self.total = self.total + x.detach()
            return x * self.weight + self.total

    return Reassigning(), (torch.tensor([1.0, 2.0, 3.0]),)


def resnet50():
    import transformers

    torch.manual_seed(0)
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, {"pixel_values": torch.randn(1, 3, 224, 224)}


def _text(name, kind, **settings):
    import transformers

    sentence = "A model is right in eager mode, and wrong on the device that it ships on."
    tokens = transformers.AutoTokenizer.from_pretrained(name)(sentence, return_tensors="pt")
    return getattr(transformers, kind).from_pretrained(name, **settings), dict(tokens)


def minilm():
    return _text("sentence-transformers/all-MiniLM-L6-v2", "AutoModel")


def distilgpt2():
    return _text("distilbert/distilgpt2", "AutoModelForCausalLM", use_cache=False)


def whisper_encoder():
    import transformers

    torch.manual_seed(0)
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny")
    return model.encoder, {"input_features": torch.randn(1, 80, 3000) * 0.5}
