"""Planted faults, for tests only: analysis and helpers for the passes, themselves sound."""

import math
import operator
from collections import defaultdict

import torch
from torch.fx import Node

aten = torch.ops.aten
MATMUL = (aten.mm.default, aten.matmul.default, aten.bmm.default)
PERMUTE = (
    aten.permute.default,
    aten.transpose.int,
    aten.t.default,
    aten.swapaxes.default,
    aten.swapdims.default,
    aten.mT.default,
    aten.numpy_T.default,
    aten.movedim.int,
)
RESHAPE = (
    aten.view.default,
    aten.reshape.default,
    aten._unsafe_view.default,
    aten.view_as.default,
    aten.reshape_as.default,
)
ADD = (aten.add.Tensor, aten.add.Scalar)
SUB = (aten.sub.Tensor, aten.sub.Scalar, aten.subtract.Tensor)
MUL = (aten.mul.Tensor, aten.mul.Scalar, aten.multiply.Tensor, aten.multiply.Scalar)
DIV = (aten.div.Tensor, aten.div.Scalar, aten.true_divide.Tensor, aten.divide.Tensor)
CAT = (aten.cat.default, aten.concat.default, aten.concatenate.default)
SPLIT = (aten.split.Tensor, aten.split.sizes, aten.split_with_sizes.default, aten.chunk.default)
CONV = (aten.conv1d.default, aten.conv2d.default, aten.conv3d.default, aten.convolution.default)
REDUCE = (aten.sum.dim_IntList, aten.mean.dim, aten.amax.default, aten.amin.default)
VIEWS = (
    *PERMUTE,
    aten.view.default,
    aten.reshape.default,
    aten.unsqueeze.default,
    aten.squeeze.dim,
)
# A program that looks at its memory is left alone.
RAW_MEMORY = (
    "as_strided",
    "set_",
    "resize",
    "sym_stride",
    "sym_storage_offset",
    "is_set_to",
    "_reshape_alias",
)
SIGN_OF_ZERO = (
    "div",
    "true_divide",
    "floor_divide",
    "reciprocal",
    "atan2",
    "arctan2",
    "copysign",
    "signbit",
    "rsqrt",
    "pow",
    "float_power",
    "angle",
    "addcdiv",
    "digamma",
    "complex",
    "polar",
)


class Sets(dict):
    def find(self, a):
        while self.setdefault(a, a) != a:
            self[a] = self[self[a]]
            a = self[a]
        return a

    def join(self, a, b):
        self[self.find(a)] = self.find(b)


def nodes_in(x):
    found = []
    torch.fx.node.map_arg(x, found.append)
    return found


def is_op(n, *targets):
    return (
        isinstance(n, Node)
        and n.op == "call_function"
        and any(n.target in t if isinstance(t, tuple) else n.target is t for t in targets)
    )


def bound(n):
    """A call's arguments by name, with defaults."""
    out = {}
    for i, a in enumerate(n.target._schema.arguments):
        out[a.name] = n.args[i] if i < len(n.args) else n.kwargs.get(a.name, a.default_value)
    return out


def val(n):
    v = n.meta.get("val") if isinstance(n, Node) else None
    return v if isinstance(v, torch.Tensor) else None


def shape(n):
    v = val(n)
    if v is None or v.layout != torch.strided or not all(type(s) is int for s in v.shape):
        return None
    return tuple(v.shape)


def rank(n):
    return val(n).dim()


def dtype(n):
    return val(n).dtype


def real(*ns):
    """All of one floating-point dtype; None stands for an absent operand."""
    ns = [n for n in ns if n is not None]
    return (
        all(val(n) is not None and dtype(n) == dtype(ns[0]) for n in ns)
        and dtype(ns[0]).is_floating_point
    )


def precise(*ns):
    """As real, and wide enough for a change in the order of rounding to be harmless."""
    return real(*ns) and dtype(ns[0]).itemsize >= 4


def single(n):
    return len(n.users) == 1


def unary(n):
    """An elementwise function of one tensor, its first argument, that gives a new tensor."""
    return (
        shape(n) is not None
        and torch.Tag.pointwise in getattr(n.target, "tags", ())
        and nodes_in((n.args, n.kwargs)) == list(n.args[:1])
        and not n.target._schema.is_mutable
    )


def reduced_axes(n):
    """The axes, counted from 0, of a reduction that names them and keeps its dtype."""
    if not is_op(n, REDUCE):
        return None
    a = bound(n)
    if not a["dim"] or a.get("dtype") or not shape(a["self"]):
        return None
    return sorted(d % rank(a["self"]) for d in per_axis(a["dim"], 1))


def plain_convolution(n):
    """The arguments of a batched convolution that is not transposed."""
    if not is_op(n, CONV) or not shape(n):
        return None
    a = bound(n)
    if a.get("transposed") or not shape(a["weight"]) or rank(a["weight"]) != rank(n):
        return None
    return a


def both_orders(n):
    a, b = n.args[:2]
    return ((a, b), (b, a))


def unit_alpha(n):
    alpha = bound(n).get("alpha", 1)
    return not isinstance(alpha, Node) and alpha == 1


def per_axis(v, n):
    v = [v] if isinstance(v, int) else list(v)
    return v * n if len(v) == 1 else v


def permutation(n):
    if not is_op(n, PERMUTE) or not shape(n):
        return None
    r = rank(n)
    p = list(range(r))
    if n.target is aten.permute.default:
        return [d % r for d in n.args[1]]
    if n.target in (aten.t.default, aten.numpy_T.default):
        return p[::-1]
    a, b = (-2, -1) if n.target is aten.mT.default else n.args[1:3]
    if n.target is aten.movedim.int:
        p.insert(b % r, p.pop(a % r))
    else:
        p[a], p[b] = p[b], p[a]
    return p


def storage_keys(v):
    keys = []
    for t in v if isinstance(v, (list, tuple)) else [v]:
        if isinstance(t, torch.Tensor) and t.layout == torch.strided:
            keys.append(t.untyped_storage()._cdata)
    return keys


def analyse(graph, tensors):
    """Marks each node with its component, and whether its memory is written or is returned."""
    parts, memory, writes, escapes, notes = Sets(), Sets(), [], [], []
    for n in graph.nodes:
        if n.op == "output":
            escapes += n.all_input_nodes
            continue
        for key in storage_keys(n.meta.get("val")) + storage_keys(tensors.get(n.name)):
            memory.join(n, key)
        for i in n.all_input_nodes:
            parts.join(n, i)
        if n.op != "call_function":
            continue
        if n.target is operator.getitem:
            memory.join(n, n.args[0])
        elif isinstance(n.target, torch._ops.OpOverload):
            args, name = bound(n), n.target._schema.name.split("::")[1]
            for a in n.target._schema.arguments:
                if a.alias_info is None:
                    continue
                for i in nodes_in(args[a.name]):
                    if a.alias_info.is_write:
                        writes.append(i)
                    if (
                        a.alias_info.is_write
                        or not storage_keys(n.meta.get("val"))
                        or name.startswith("lift")
                    ):
                        memory.join(n, i)
            if args.get("training") or args.get("use_input_stats"):
                writes += nodes_in([args.get("running_mean"), args.get("running_var")])
            if name.startswith(RAW_MEMORY):
                notes.append((n, "raw"))
            if name.startswith(SIGN_OF_ZERO) or n.target is aten.view.dtype:
                notes.append((n, "zero"))
        elif isinstance(n.target, torch._ops.HigherOrderOperator):
            for i in n.all_input_nodes:
                writes.append(i)
                memory.join(n, i)
            notes.append((n, "zero"))
    written = {memory.find(n) for n in writes}
    escaping = {memory.find(n) for n in escapes}
    inputs = {memory.find(n) for n in graph.nodes if n.op == "placeholder"}
    noted = defaultdict(set)
    for n, note in notes:
        noted[parts.find(n)].add(note)
    for n in graph.nodes:
        m, p = memory.find(n), parts.find(n)
        n.meta["facts"] = {
            "part": p.name,
            "memory": m,
            "written": m in written,
            "escapes": m in escaping,
            "input": m in inputs,
            "notes": noted[p],
        }


def fact(n, name):
    return n.meta["facts"][name]


class Context:
    def __init__(self, graph, weights, skip):
        self.graph, self.weights, self.skip = graph, weights, skip
        self.root, self.fired = None, []

    def run(self, name, rewrite):
        for n in list(self.graph.nodes):
            if n.op != "call_function" or n._erased or n.target not in rewrite.roots:
                continue
            if fact(n, "part") in self.skip or "raw" in fact(n, "notes") or "val" not in n.meta:
                continue
            self.root = n
            with self.graph.inserting_before(n):
                if rewrite(self, n):
                    self.fired.append((name, fact(n, "part")))

    def static(self, *ns):
        for n in ns:
            for i in [n, *n.all_input_nodes]:
                v = i.meta.get("val")
                if isinstance(v, (list, tuple)):
                    if not all(
                        isinstance(t, torch.Tensor) and all(type(s) is int and s for s in t.shape)
                        for t in v
                    ):
                        return False
                elif (
                    shape(i) is None or 0 in shape(i) or not all(type(s) is int for s in v.stride())
                ):
                    return False
        return True

    def clean(self, *ns):
        """These calls have fixed sizes, and nothing writes to what they read."""
        return self.static(*ns) and not any(
            fact(i, "written") for n in ns for i in n.all_input_nodes
        )

    def const(self, n):
        """The value of a finite weight that is never written, or of a view of one."""
        if not isinstance(n, Node) or fact(n, "written"):
            return None
        if n.op == "placeholder":
            t = self.weights.get(n.name)
            if not isinstance(t, torch.Tensor) or t.layout != torch.strided:
                return None
            return t.detach() if bool(torch.isfinite(t).all()) else None
        if (
            is_op(n, VIEWS)
            and len(n.all_input_nodes) == 1
            and (t := self.const(n.args[0])) is not None
        ):
            return n.target(t, *n.args[1:], **n.kwargs)
        return None

    def consts(self, *ns):
        return all(n is None or self.const(n) is not None for n in ns)

    def scalar(self, n):
        if isinstance(n, Node):
            t = self.const(n)
            if t is None or t.numel() != 1 or self.trained(n):
                return None
            n = t.item()
        return n if type(n) in (int, float) and math.isfinite(n) else None

    def trained(self, n):
        while n.op != "placeholder":
            n = n.args[0]
        return self.weights[n.name].requires_grad

    def scaled(self, n):
        """(x, factor) if n is x times, or over, a number."""
        if is_op(n, MUL, DIV):
            for x, c in both_orders(n)[: 1 if is_op(n, DIV) else 2]:
                c = self.scalar(c)
                if (
                    c
                    and 1e-6 < abs(c) < 1e6
                    and shape(x) is not None
                    and shape(x) == shape(n)
                    and real(n, x)
                ):
                    return x, (1 / c if is_op(n, DIV) else c)
        return None

    def emit(self, target, *args, **kwargs):
        n = self.graph.call_function(target, args, kwargs)
        n.meta["facts"] = dict(self.root.meta["facts"])
        return n

    def replace(self, old, new, *matched, view=False):
        """Puts a new node in old's place. Unless it is a view, it is given old's strides."""
        new.meta.update(val=old.meta["val"], facts=old.meta["facts"])
        if not view:
            new.meta["layout"] = (shape(old), val(old).stride())
        old.replace_all_uses_with(new)
        return self.erase(old, *matched)

    def erase(self, *ns):
        for n in ns:
            if n is not None and not n._erased and not n.users:
                self.graph.erase_node(n)
        return True


def rewrite(*roots):
    """Registers the operators at which a pattern ends."""

    def mark(f):
        f.roots = {t for r in roots for t in (r if isinstance(r, tuple) else (r,))}
        return f

    return mark


def window(n):
    """(source, dim, start, end) for a slice of step 1, or for a piece of a split."""
    if not shape(n):
        return None
    if is_op(n, operator.getitem) and is_op(split := n.args[0], SPLIT):
        x, dim = split.args[0], bound(split)["dim"] % rank(n)
        if shape(x) is None:
            return None
        start = sum(t.shape[dim] for t in split.meta["val"][: n.args[1]])
    elif is_op(n, aten.slice.Tensor, aten.narrow.default):
        a = bound(n)
        x, dim = a["self"], a["dim"] % rank(n)
        if a.get("step", 1) != 1 or shape(x) is None or isinstance(a["start"], Node):
            return None
        start = slice(a["start"], None).indices(shape(x)[dim])[0]
    else:
        return None
    return None if fact(x, "written") else (x, dim, start, start + shape(n)[dim])


def constant_pad(n):
    """(amounts, value) for a pad with a number."""
    if not is_op(n, aten.pad.default, aten.constant_pad_nd.default):
        return None
    a = bound(n)
    if a.get("mode", "constant") != "constant" or nodes_in([a["pad"], a["value"]]):
        return None
    return list(a["pad"]), a["value"] or 0
