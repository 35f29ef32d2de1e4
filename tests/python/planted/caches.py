"""Test backends only: each gets a language model's cache wrong."""

import copy


def loses_it(program):
    first = program.module()
    return lambda *inputs: copy.deepcopy(first)(*inputs)


def misplaces_a_token(program):
    """It takes the third decode step for the second."""
    module, steps = program.module(), []

    def run(ids, positions, *cache):
        steps.append(positions)
        return module(ids, steps[-2] if len(steps) == 4 else positions, *cache)

    return run
