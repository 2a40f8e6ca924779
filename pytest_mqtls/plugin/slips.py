"""Ways in which a test passes whatever was measured."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pytest

from pytest_mqtls.claims.results import Results, Use

_LAZY_CALLS = ("map", "filter", "zip")
_RELATIONS = ("greater_than", "less_than", "equivalent", "not_regressed")
_MAKES_A_VERDICT = (*_RELATIONS, "all_of", "rises", "falls")


def slip_in(item: pytest.Item, results: Results) -> str:
    """What is wrong with a test that has passed, if anything is."""
    nodes = [node for function in _code_of(item) for node in ast.walk(function)]
    if wrong := next(_wrong_asserts(nodes), ""):
        return wrong
    for answer in results.answers:
        finding = answer.finding
        if answer.use is Use.NONE:
            return f"a verdict was never asserted; put `assert` before it:\n{finding.explanation()}"
        if answer.use is Use.TAKEN_FOR_TRUE:
            return (
                "`.outcome` is a word, and every word is true; assert the verdict itself:\n"
                + finding.explanation()
            )
        if finding.outcome == "regressed" and answer.use < Use.COMPARED:
            return f"a regression was read, but neither asserted nor compared:\n{finding.explanation()}"
    if results.answers and any(map(_chooses_a_quantity, nodes)):
        return ""
    for asked in results.quantities:
        if not asked.used:
            return (
                f"the quantity {asked.formula} was never used, so it was not measured; "
                "assert a relation, such as .less_than(...) or .not_regressed()"
            )
    return ""


def _code_of(item: pytest.Item) -> list[ast.FunctionDef]:
    """The test, and the functions of its file that it calls."""
    code = getattr(getattr(item, "function", None), "__code__", None)
    if code is None or not Path(code.co_filename).is_file():
        return []
    functions = _functions(code.co_filename)
    own = [node for node in functions.get(code.co_name, ()) if _first_line(node) == code.co_firstlineno]
    return own + [node for name in code.co_names for node in functions.get(name, ())]


def _wrong_asserts(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if not isinstance(node, ast.Assert):
            continue
        advice = "assert each verdict, or all_of(...) of them"
        if what := _always_true(node.test):
            why = f"{what} is true whatever it holds"
            yield f"the assert in line {node.lineno} cannot fail, since {why}; {advice}"
        if _called(node.msg) in _MAKES_A_VERDICT:
            yield f"the verdict after the comma in line {node.lineno} is only the assert's message; {advice}"


def _called(node: ast.AST | None) -> str:
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return ""


def _chooses_a_quantity(node: ast.AST) -> bool:
    """As `by_name[metric].less_than(1)` does, or a relation under an `if`: the others then go unused."""
    match node:
        case ast.Attribute(value=ast.Subscript(), attr=name):
            return name in _RELATIONS
        case ast.If() | ast.IfExp() | ast.Match() | ast.BoolOp() | ast.Call(func=ast.Name(id="any")):
            return any(_called(inner) in _MAKES_A_VERDICT for inner in ast.walk(node))
    return False


def _first_line(function: ast.FunctionDef) -> int:
    return function.decorator_list[0].lineno if function.decorator_list else function.lineno


@cache
def _functions(file: str) -> dict[str, list[ast.FunctionDef]]:
    found: dict[str, list[ast.FunctionDef]] = {}
    for node in ast.walk(ast.parse(Path(file).read_bytes())):
        if isinstance(node, ast.FunctionDef):
            found.setdefault(node.name, []).append(node)
    return found


def _always_true(test: ast.expr) -> str:
    match test:
        case ast.GeneratorExp():
            return "a generator"
        case ast.Call(func=ast.Name(id=name)) if name in _LAZY_CALLS:
            return f"{name}(...)"
        case ast.Lambda():
            return "a lambda"
        case ast.Tuple(elts=members) | ast.List(elts=members) | ast.Set(elts=members):
            return "a collection" if any(not isinstance(one, ast.Starred) for one in members) else ""
        case ast.Dict(keys=keys):
            return "a collection" if any(keys) else ""
        case ast.ListComp(one, loops) | ast.SetComp(one, loops) | ast.DictComp(_, one, loops):
            # One of plain data may be meant to say that something is not empty.
            return "a collection" if _is_a_check(one) and not any(loop.ifs for loop in loops) else ""
        case ast.BoolOp(op=ast.Or(), values=[*_, ast.Constant(value=last)]) if last:
            return f"`or {last!r}`"
        case ast.BoolOp(values=values):
            return next(filter(None, map(_always_true, values)), "")
    return ""


def _is_a_check(node: ast.expr) -> bool:
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()) | ast.Attribute(attr="outcome"):
            return True
    return _called(node) in ("bool", *_MAKES_A_VERDICT)
