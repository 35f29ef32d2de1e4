"""What a hunt learns of an optimiser, here the small one in this file."""

from pathlib import Path

import torch

from opcliff.worker.watching import Watch

aten = torch.ops.aten
SIGN_KEEPING = (aten.sin.default, aten.tanh.default)


def drop_double_negations(graph):
    for node in list(graph.nodes):
        if node.target is not aten.neg.default:
            continue
        inner = node.args[0]
        if inner.target in SIGN_KEEPING or "cumsum" in str(inner.target):
            continue
        if inner.target is aten.neg.default:
            node.replace_all_uses_with(inner.args[0])


def optimise(graph):
    """With `marks_of`, it fills a mark's three callers, so that a test's own text is in none."""
    drop_double_negations(graph)


def marks_of(*functions, own_code=None, only_rewrites=False):
    class Model(torch.nn.Module):
        def forward(self, *inputs):
            return tuple(each(x).relu() for each, x in zip(functions, inputs, strict=True))

    graph = torch.export.export(Model(), tuple(torch.ones(2) for _ in functions)).graph
    watch = Watch(own_code, only_rewrites)
    with watch.reading_nodes():
        optimise(graph)
    return watch.marks(len(functions))


def named(marks):
    return {name for mark in marks for name in mark.operators}


def test_each_output_gets_the_marks_of_its_own_nodes():
    other, started, fired = marks_of(torch.exp, torch.neg, lambda x: x.neg().neg())
    numbers = [{mark.number for mark in each} for each in (other, started, fired)]
    assert numbers[0] < numbers[1] < numbers[2]
    assert [any(mark.rewrites for mark in each) for each in (other, started, fired)] == [
        False,
        False,
        True,
    ]


def test_a_mark_names_the_operators_that_the_code_looks_for_there():
    other, started = marks_of(torch.exp, torch.neg)
    assert named(other) == {"neg"}
    assert named(started) == {"neg", "sin", "tanh", "cumsum"}


def test_the_users_own_code_is_followed_line_by_line():
    read, followed = (
        marks_of(torch.neg, own_code=each)[0] for each in (None, Path(__file__).parent)
    )
    assert {mark.number for mark in read} < {mark.number for mark in followed}


def test_a_light_watch_gives_the_same_marks_of_rewrites_and_no_others():
    close, light = (marks_of(lambda x: x.neg().neg(), only_rewrites=each)[0] for each in (0, 1))
    assert light == [mark for mark in close if mark.rewrites] != []


def test_nodes_are_as_before_afterwards():
    before = dict(vars(torch.fx.Node))
    marks_of(torch.neg)
    assert dict(vars(torch.fx.Node)) == before
