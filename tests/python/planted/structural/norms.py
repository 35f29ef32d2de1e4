"""Planted faults, for tests only: fusions into normalisations, softmax and attention."""

from .matching import axes, bare, made, orders, rank, rewrite, scalar, swaps_last_two
from .steps import value


def _squared(item):
    step = made(item, "pow", "square", "mul")
    if not step or (step.op == "pow" and scalar(step[1]) != 2):
        return None
    return None if step.op == "mul" and bare(step[0]) is not bare(step[1]) else bare(step[0])


def _over_root_mean_square(item):
    """For x / sqrt(mean(x * x) + eps), gives x, the mean's step and eps."""
    forms = [(top, made(other, "rsqrt")) for top, other in orders(made(item, "mul"))]
    if quotient := made(item, "div"):
        forms = [(quotient[0], made(quotient[1], "sqrt"))]
    for top, root in forms:
        for term, eps in orders(root and made(root[0], "add")):
            mean = made(term, "mean")
            if mean and scalar(eps) is not None and _squared(mean[0]) is bare(top):
                return bare(top), mean, scalar(eps)
    return None


def _normalised(x, eps):
    return x / (x.square().mean(-1, keepdim=True) + eps).sqrt()


@rewrite("add")
def layer_norm_axis(step):
    """A written-out layer norm is fused as one over the last axis, whatever its means reduce.

    https://github.com/microsoft/onnxruntime/pull/15844
    """
    for scaled, bias in orders(step):
        for normal, weight in orders(made(scaled, "mul")):
            found = rank(weight) == rank(bias) == 1 and _over_root_mean_square(normal)
            if not found:
                continue
            top, variance, eps = found
            centred = made(top, "sub", shared=True)
            mean = centred and made(centred[1], "mean")
            if not mean or bare(mean[0]) is not bare(centred[0]):
                continue
            kept = mean["keepdim"] and variance["keepdim"]
            if kept and not axes(mean) == axes(variance) == {rank(top) - 1}:
                x = mean[0].value
                return _normalised(x - x.mean(-1, keepdim=True), eps) * weight.value + bias.value
    return None


@rewrite("mul")
def rms_norm_keepdim(step):
    """A written-out RMS norm is fused though its mean drops the axis, and so broadcasts across it.

    https://github.com/microsoft/onnxruntime/pull/31144
    """
    for normal, weight in orders(step):
        if found := rank(weight) == 1 and _over_root_mean_square(normal):
            x, mean, eps = found
            if rank(x) > 1 and axes(mean) == {rank(x) - 1} and not mean["keepdim"]:
                return _normalised(x.value, eps) * weight.value
    return None


@rewrite("softmax")
def bias_softmax_axis(step):
    """The kernel for a sum and its softmax treats every axis from `dim` onwards as one.

    https://github.com/microsoft/onnxruntime/pull/12517
    """
    total = made(step[0], "add")
    if not total or not rank(total[0]) or not rank(total[1]):
        return None
    (axis,) = axes(step)
    tail = total.value.shape[axis:]
    if tail[1:].numel() == 1 or any(total[i].value.shape[-len(tail) :] != tail for i in (0, 1)):
        return None
    return step.redo({0: total.value.flatten(axis), "dim": -1}).reshape(total.value.shape)


def _scores(item):
    """The product under an optional scale and mask, and how to apply those to another."""
    if product := made(item, "matmul"):
        return product, lambda scores: scores
    step = made(item, "add", "mul", "div")
    for side in (0, 1) if step else ():
        if step.op != "add" and scalar(step[1 - side]) is None:
            continue
        if (step.op, side) != ("div", 1) and (found := _scores(step[side])):
            product, inner = found
            return product, lambda scores, side=side, inner=inner: step.redo({side: inner(scores)})
    return None


@rewrite("matmul")
def attention_key_permute(step):
    """Attention is fused with any permutation of the keys taken for a swap of the last two axes.

    https://github.com/pytorch/pytorch/issues/195320
    """
    weights = made(step[0], "softmax")
    found = weights and axes(weights) == {rank(weights) - 1} and _scores(weights[0])
    if not found:
        return None
    product, finish = found
    keys = made(product[1], "permute")
    if not keys or rank(keys) < 3 or swaps_last_two(keys):
        return None
    scores = finish(value(product[0]) @ keys[0].value.mT)
    return weights.redo({0: scores}) @ step[1].value
