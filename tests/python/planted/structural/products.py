"""Planted faults, for tests only: rewrites around matrix products."""

from .matching import (
    folded_batch_norm,
    is_constant,
    made,
    orders,
    permutation,
    rank,
    rewrite,
    scalar,
    swaps_last_two,
)


def _biased_product(step):
    """For any spelling of a product plus a bias, gives a function for the product, and the bias."""
    if step.op == "linear" and step["bias"]:
        return lambda: step.redo({"bias": None}), step["bias"]
    if step.op == "addmm" and step["alpha"] == step["beta"] == 1:
        return lambda: step[1].value @ step[2].value, step[0]
    for term, bias in orders(step) if step.op == "add" else ():
        product = made(term, "matmul", "linear")
        if product and not product["bias"] and rank(bias):
            return lambda product=product: product.value, bias
    return None, None


def _is_row(bias, result):
    if not (rank(bias) and rank(result)):
        return False
    return bias.value.numel() == bias.value.shape[-1] == result.value.shape[-1]


@rewrite("sub", "rsub")
def bias_minus_product(step):
    """A difference becomes a linear layer with a negated bias, also where the bias comes first.

    https://github.com/apple/coremltools/pull/2801
    """
    bias, term = (step[0], step[1]) if step.op == "sub" else (step[1], step[0])
    product = made(term, "matmul")
    if not (product and is_constant(bias, product[1]) and rank(product[1]) == 2):
        return None
    return product.value - bias.value if _is_row(bias, product) else None


@rewrite("add", "addmm")
def gemm_identity_permute(step):
    """Any permutation of an operand sets the fused kernel's transpose flag, even the identity.

    https://github.com/microsoft/onnxruntime/issues/32228
    """
    if step.op == "addmm":
        forms = [(step, side, None) for side in (1, 2)]
    else:
        forms = [(made(step[term], "matmul"), side, term) for term in (0, 1) for side in (0, 1)]
    for product, side, term in forms:
        moved = product and rank(product) == 2 and made(product[side], "permute")
        if moved and permutation(moved) == [0, 1]:
            new = product.redo({side: moved.value.mT})
            return new if term is None else step.redo({term: new})
    return None


@rewrite("matmul")
def matmul_chain_permute(step):
    """A chain of products is regrouped, with any permutation of the inner one taken as a transpose.

    https://github.com/apache/tvm/pull/20287
    """
    for side in (0, 1):
        moved = made(step[side], "permute")
        inner = moved and made(moved[0], "matmul")
        if not inner or min(map(rank, (inner[0], inner[1], step[1 - side]))) < 2:
            continue
        pair, other = [inner[1].value.mT, inner[0].value.mT], step[1 - side].value
        a, b, c = [other, *pair] if side else [*pair, other]
        (m, k), (j, n) = a.shape[-2:], c.shape[-2:]
        # The pass leaves a chain alone if neither grouping is cheaper.
        if m * j * (k + n) != k * n * (m + j) and not swaps_last_two(moved):
            return a @ b @ c
    return None


@rewrite("batch_norm")
def addmm_beta_batch_norm(step):
    """A batch norm is folded into addmm as if beta were 1, and beta then scales the folded bias.

    https://github.com/microsoft/onnxscript/pull/3027
    """
    gemm = made(step[0], "addmm")
    if not gemm or gemm["beta"] == 1 or not is_constant(gemm[0], gemm[2]):
        return None
    if not (folded := folded_batch_norm(step)):
        return None
    scale, shift = folded
    return gemm.redo({0: gemm[0].value * scale + shift, 2: gemm[2].value * scale})


@rewrite("mul", "div")
def scale_skips_bias(step):
    """A constant factor moves into the kernel's alpha, which does not reach a fused bias.

    https://github.com/jax-ml/jax/issues/39336
    """
    for side in (0, 1) if step.op == "mul" else (0,):
        layer = made(step[side], "add", "addmm", "linear")
        if layer and scalar(step[1 - side]) not in (None, 1):
            product, bias = _biased_product(layer)
            if product and layer.value.is_floating_point() and _is_row(bias, layer):
                return step.redo({side: product()}) + bias.value
    return None


@rewrite("add", "addmm")
def column_bias(step):
    """A bias is fused along the last axis if it has that length, whichever axis it lies on.

    https://github.com/openxla/xla/issues/46897
    """
    product, bias = _biased_product(step)
    if not product or rank(step) < 2 or not step.value.is_floating_point():
        return None
    if spread := made(bias, "expand", shared=True):
        bias = spread[0]
    width = step.value.shape[-1]
    if width > 1 and bias.value.shape[-2:] == (width, 1) and bias.value.numel() == width:
        return product() + bias.value.mT
    return None
