"""For planted faults only: runs an exported graph in eager mode, and offers steps to rewrites."""

import operator

import torch
from torch.export.graph_signature import InputKind

from .steps import ancestors, steps_of, value


def _rewritten(rewrite, step):
    """The step's new result, or None if the rewrite does not apply."""
    try:
        new = rewrite.function(step)
    except Exception:
        # A real optimiser would fail to compile here. Only silent faults are planted.
        return None
    if new is None or rewrite.as_is:
        return new
    several = isinstance(step.value, tuple | list)
    right = step.value[0] if several else step.value
    if (new.shape, new.dtype) != (right.shape, right.dtype) or torch.equal(new, right):
        return None
    # Later views rely on eager's strides.
    new = torch.empty_like(right).copy_(new)
    return (new, *step.value[1:]) if several else new


class Runner:
    """Reads the program's own graph, as `program.module()` costs more than a small graph's run."""

    def __init__(self, program, rewrites):
        state = program.state_dict | program.constants
        self.module = program.graph_module
        self.weights = {
            spec.arg.name: state[spec.target]
            for spec in program.graph_signature.input_specs
            if spec.kind != InputKind.USER_INPUT
        }
        self.steps = steps_of(program.graph, self.weights)
        self.placeholders = [step for step in self.steps if step.op == "placeholder"]
        self.rewrites = {
            op: [rewrite for rewrite in rewrites if not rewrite.roots or op in rewrite.roots]
            for op in {step.op for step in self.steps}
        }

    def __call__(self, *inputs):
        given = iter(inputs)
        names = {step: step.node.name for step in self.placeholders}
        start = {s: self.weights[n] if n in self.weights else next(given) for s, n in names.items()}
        storages = [start[step].untyped_storage() for step in start if step.writers]
        saved = [storage.clone() for storage in storages]
        spared = set()
        while True:
            changed = set()
            try:
                for step in self.steps[:-1]:
                    if step in start:
                        step.value = start[step]
                    elif self._run(step, step in spared):
                        changed.add(step)
                return [value(item) for item in self.steps[-1].args[0]]
            except Exception:
                if not changed:
                    raise
                # A wrong value can make a later operator raise, as a divisor of 0 does. The call
                # starts again without the rewrites that led there.
                spared |= (changed & ancestors(step)) or changed
                for storage, before in zip(storages, saved, strict=True):
                    storage.copy_(before)
            finally:
                for done in self.steps:
                    done.reset()

    def _run(self, step, spared):
        """Gives whether a rewrite changed the step."""
        if step.node.op == "get_attr":
            step.value = operator.attrgetter(step.node.target)(self.module)
            return False
        args, kwargs = value(step.args), value(step.kwargs)
        if step.private_write:
            step.targets[0].value = step.targets[0].value.clone()
        step.value = step.node.target(*args, **kwargs)
        new = None
        for rewrite in () if spared else self.rewrites[step.op]:
            if (new := _rewritten(rewrite, step)) is not None:
                step.value = new
                break
        if not step.private_write:
            for target in step.targets:
                target.base.last_write = step.index
        return new is not None
