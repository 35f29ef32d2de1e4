"""For planted faults only: an exported graph as steps that know their users, views and writes."""

import functools
import operator
from dataclasses import dataclass, field

import torch
from torch.fx import Node

_SPELLINGS = {
    "avg_pool": "avg_pool1d avg_pool2d avg_pool3d",
    "batch_norm": "native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
    "cast": "to _to_copy type_as convert_element_type",
    "cat": "concat concatenate",
    "conv": "conv1d conv2d conv3d convolution",
    "conv_transpose": "conv_transpose1d conv_transpose2d conv_transpose3d",
    "div": "divide true_divide",
    "matmul": "mm bmm linalg_matmul",
    "max_pool": "max_pool1d max_pool2d max_pool3d max_pool1d_with_indices "
    "max_pool2d_with_indices max_pool3d_with_indices",
    "mul": "multiply",
    "pad": "constant_pad_nd",
    "permute": "transpose t swapaxes swapdims movedim moveaxis mT numpy_T permute_copy "
    "transpose_copy t_copy",
    "reshape": "view _unsafe_view view_copy view_as reshape_as flatten unflatten",
    "slice": "slice_copy",
    "softmax": "_softmax _safe_softmax special_softmax",
    "split": "split_with_sizes chunk tensor_split split_copy split_with_sizes_copy",
}
_USUAL = {name: usual for usual, names in _SPELLINGS.items() for name in names.split()}
_OVERLOADS = {"max.other": "maximum", "view.dtype": "bitcast", "view_copy.dtype": "bitcast"}


@dataclass(frozen=True)
class Operator:
    name: str = ""
    defaults: dict = field(default_factory=dict)
    written: tuple = ()
    is_view: bool = False
    tags: tuple = ()


@functools.cache
def _describe(target):
    if target is operator.getitem:
        return Operator("getitem")
    if not isinstance(target, torch._ops.OpOverload):
        return Operator()
    schema = target._schema
    written = tuple(a.name for a in schema.arguments if a.alias_info and a.alias_info.is_write)
    return Operator(
        _OVERLOADS.get(target.__name__, target.overloadpacket.__name__),
        {a.name: a.default_value for a in schema.arguments},
        written,
        not written and any(a.alias_info for a in schema.arguments[:1]),
        tuple(target.tags),
    )


def _mapped(item, function):
    if isinstance(item, list):
        return [_mapped(part, function) for part in item]
    if isinstance(item, tuple):
        return tuple(_mapped(part, function) for part in item)
    if isinstance(item, dict):
        return {key: _mapped(part, function) for key, part in item.items()}
    return function(item)


def value(item):
    """An argument, with the results of this call in place of steps."""
    return _mapped(item, lambda part: part.value if isinstance(part, Step) else part)


def _tensors_as_steps(part):
    is_number = isinstance(part, Step) and isinstance(part.value, int | float)
    return part.value if is_number else part


class Step:
    """One node. Matching happens while the graph runs, so sizes are never symbolic."""

    def __init__(self, node, steps):
        def linked(part):
            return steps[part] if isinstance(part, Node) else part

        self.node, self.index = node, len(steps)
        self.args, self.kwargs = _mapped(node.args, linked), _mapped(node.kwargs, linked)
        self.operands = [steps[source] for source in node.all_input_nodes]
        self.operator = _describe(node.target) if node.op == "call_function" else Operator()
        self.given = dict(zip(self.operator.defaults, self.args, strict=False)) | self.kwargs
        self.op = node.op if node.op in ("placeholder", "output") else self.operator.name
        self.users = []
        #: The step that owns this one's memory. Only an owner has `views` and `writers`.
        self.base, self.views, self.writers = self, [], []
        #: What this step writes to, and whether nothing else can see that write.
        self.targets, self.private_write = [], False
        self.constant = False
        self.reset()
        if self.op != "sym_size":
            for operand in self.operands:
                operand.users.append(self)

    def reset(self):
        self.value = None
        self.last_write = -1

    def analyse(self):
        """Needs every step's users, and the analysis of the steps before this one."""
        for name in self.operator.written:
            given = self.given.get(name)
            parts = given if isinstance(given, list) else [given]
            self.targets += [part for part in parts if isinstance(part, Step)]
        for target in self.targets:
            target.base.writers.append(self)
        first = self.operands[0] if self.operands else None
        if self.targets == [first] and self.op.endswith("_") and self._alone_sees(first):
            # A real optimiser matches after functionalisation, where relu_ is relu.
            self.private_write, self.op = True, self.op[:-1]
        elif len(self.targets) == 1:
            self.base = self.targets[0].base
        elif first and self._is_view_of(first):
            self.base = first.base
        self.base.views.append(self)
        self.op = _USUAL.get(self.op, self.op)
        if "out" in self.operator.written:
            self.op += "_out"
        if self.op == "add" and self.given.get("alpha", 1) != 1:
            self.op += "_scaled"
        if self.op == "div" and self.given.get("rounding_mode"):
            self.op = "div_rounded"

    def _alone_sees(self, target):
        return (
            target.base is target
            and target.node.op == "call_function"
            and target.users == [self]
            and torch.Tag.inplace_view not in self.operator.tags
        )

    def _is_view_of(self, first):
        if self.op == "getitem":
            return first.base is not first
        if self.op in ("to", "type_as"):
            before, after = (getattr(s.node.meta.get("val"), "dtype", None) for s in (first, self))
            return before == after
        return self.operator.is_view or self.op == "dropout"

    def _name(self, key):
        return key if isinstance(key, str) else list(self.operator.defaults)[key]

    def __getitem__(self, key):
        """An argument by position or name: a step for a tensor, and None if there is none."""
        if not self.operator.defaults:
            return self.args[key]
        name = self._name(key)
        return _mapped(self.given.get(name, self.operator.defaults.get(name)), _tensors_as_steps)

    def redo(self, changes):
        """The result with some arguments, by position or name, replaced."""
        given = value(self.given) | {self._name(key): new for key, new in changes.items()}
        if self.private_write:
            given[self._name(0)] = given[self._name(0)].clone()
        result = self.node.target(**given)
        return result[0] if isinstance(result, tuple | list) else result

    @property
    def intact(self):
        """Whether its result and its operands still hold what they did when it ran."""
        return all(step.base.last_write < self.index for step in (self, *self.operands))


def ancestors(step):
    found, pending = set(), [step]
    while pending:
        fresh = set(pending.pop().operands) - found
        found |= fresh
        pending += fresh
    return found


def steps_of(graph, weights):
    steps = {}
    for node in graph.nodes:
        # These would turn a wrong dtype into an exception, and count as a second user.
        if node.target is not torch.ops.aten._assert_tensor_metadata.default:
            steps[node] = Step(node, steps)
    for step in steps.values():
        step.analyse()
    for step in steps.values():
        if step.op == "placeholder":
            foldable = step.node.name in weights
        else:
            is_random = torch.Tag.nondeterministic_seeded in step.operator.tags
            foldable = not is_random and all(operand.constant for operand in step.operands)
        step.constant = foldable and all(write.private_write for write in step.base.writers)
    return list(steps.values())
