"""Reads a function's `Literal[...]` keywords from its source, without running any of it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from opcliff.torchkit.errors import UnavailableError
from opcliff.torchkit.symbols import suggestion


@dataclass(frozen=True)
class Keyword:
    values: Sequence[object]
    default: object


def read_keywords(file: Path, symbol: str) -> dict[str, Keyword]:
    """The `Literal` keywords of the function `symbol`. Empty if the file imports that name."""
    try:
        names = dict(_bindings(ast.parse(file.read_bytes(), str(file)).body))
    except SyntaxError as error:
        raise UnavailableError(f"{file}:{error.lineno}: syntax error: {error.msg}") from error
    except (OSError, ValueError) as error:
        raise UnavailableError(f"cannot read {file}: {error}") from error
    first, *rest = symbol.split(".")
    if not names.keys() & {first, "*", "__getattr__"}:
        functions = [name for name, node in names.items() if isinstance(node, ast.FunctionDef)]
        hint = suggestion(first, names) or f"; its functions are: {', '.join(functions) or 'none'}"
        raise UnavailableError(f'{file} does not define "{first}"{hint}')
    node = _follow(names.get(first), names)
    for name in rest:
        node = dict(_bindings(node.body)).get(name) if isinstance(node, ast.ClassDef) else None
    return dict(_keywords(node, names)) if isinstance(node, ast.FunctionDef) else {}


def _bindings(body: Sequence[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
    """Each name that these statements bind, with its value where that is known."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0], node
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, ast.Pass()
        else:
            parts = list(ast.iter_child_nodes(node))
            yield from _bindings(parts)
            # An assignment, with or without an annotation, or a `type` statement.
            if isinstance(node, ast.stmt) and (value := getattr(node, "value", None)):
                for part in parts:
                    if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                        yield part.id, value


def _follow(node: ast.AST | None, names: dict[str, ast.AST]) -> ast.AST | None:
    seen = set()
    while isinstance(node, ast.Name) and node.id in names and node.id not in seen:
        seen.add(node.id)
        node = names[node.id]
    return node


def _keywords(
    function: ast.FunctionDef, names: dict[str, ast.AST]
) -> Iterator[tuple[str, Keyword]]:
    for parameter, given in zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True):
        try:
            values = _values(parameter.annotation, names)
            default = values[0] if given is None else _constant(given, names)
        except (ValueError, SyntaxError, IndexError, RecursionError):
            continue  # Not a list of constants, so not an option.
        yield parameter.arg, Keyword(values, default)


def _constant(node: ast.AST, names: dict[str, ast.AST]) -> object:
    value = _follow(node, names)
    if not isinstance(value, ast.Constant | ast.UnaryOp):
        raise ValueError("not a constant")
    return ast.literal_eval(value)


def _values(annotation: ast.AST | None, names: dict[str, ast.AST]) -> list[object]:
    match _follow(annotation, names):
        case ast.Constant(value=None):
            return [None]
        case ast.Constant(value=str(text)):
            return _values(ast.parse(text, mode="eval").body, names)
        case ast.BinOp(left, ast.BitOr(), right):
            return _values(left, names) + _values(right, names)
        case ast.Subscript(generic, index):
            items = index.elts if isinstance(index, ast.Tuple) else [index]
            match _last_name(_follow(generic, names)):
                case "Literal":
                    return [value for item in items for value in _members(item, names)]
                case "Union":
                    return [value for item in items for value in _values(item, names)]
                case "Optional":
                    return [*_values(index, names), None]
                case "Annotated":
                    return _values(items[0], names)
    raise ValueError("not a Literal")


def _members(item: ast.expr, names: dict[str, ast.AST]) -> list[object]:
    nested = isinstance(_follow(item, names), ast.Subscript)
    return _values(item, names) if nested else [_constant(item, names)]


def _last_name(node: ast.AST | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            return name
    return ""
