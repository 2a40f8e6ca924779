"""Ways in which a test passes whatever was measured."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pytest

from pytest_mqtls.claims.results import Results, Use

_LAZY_CALLS = ("map", "filter", "zip")


def slip_in(item: pytest.Item, results: Results) -> str:
    """What is wrong with a test that has passed, if anything is."""
    if always_true := next(_asserts_that_cannot_fail(item, bool(results.answers)), ""):
        return always_true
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
    for asked in results.quantities:
        if not asked.used:
            return (
                f"the quantity {asked.formula} was never used, so it was not measured; "
                "assert a relation, such as .less_than(...) or .not_regressed()"
            )
    return ""


def _asserts_that_cannot_fail(item: pytest.Item, has_verdicts: bool) -> Iterator[str]:
    """In the test, and in the functions of its file that it calls."""
    code = getattr(getattr(item, "function", None), "__code__", None)
    if code is None or not Path(code.co_filename).is_file():
        return
    functions = _functions(code.co_filename)
    own = [node for node in functions.get(code.co_name, ()) if _first_line(node) == code.co_firstlineno]
    called = [node for name in code.co_names for node in functions.get(name, ())]
    for function in (*own, *called):
        for node in ast.walk(function):
            if isinstance(node, ast.Assert) and (what := _always_true(node.test, has_verdicts)):
                yield (
                    f"the assert in line {node.lineno} cannot fail, since {what} is true whatever it holds; "
                    "assert each verdict, or all_of(...) of them"
                )


def _first_line(function: ast.FunctionDef) -> int:
    return function.decorator_list[0].lineno if function.decorator_list else function.lineno


@cache
def _functions(file: str) -> dict[str, list[ast.FunctionDef]]:
    found: dict[str, list[ast.FunctionDef]] = {}
    for node in ast.walk(ast.parse(Path(file).read_bytes())):
        if isinstance(node, ast.FunctionDef):
            found.setdefault(node.name, []).append(node)
    return found


def _always_true(test: ast.expr, has_verdicts: bool) -> str:
    match test:
        case ast.GeneratorExp():
            return "a generator"
        case ast.Call(func=ast.Name(id=name)) if name in _LAZY_CALLS:
            return f"{name}(...)"
        case ast.Lambda():
            return "a lambda"
        case ast.Tuple(elts=[_, *_]) | ast.List(elts=[_, *_]) | ast.Set() | ast.Dict(keys=[_, *_]):
            return "a collection"
        case ast.ListComp(generators=loops) | ast.SetComp(generators=loops) | ast.DictComp(generators=loops):
            # Without verdicts, it may be meant to say that something is not empty.
            return "a collection" if has_verdicts and not any(loop.ifs for loop in loops) else ""
        case ast.BoolOp(op=ast.Or(), values=[*_, ast.Constant(value=last)]) if last:
            return f"`or {last!r}`"
        case ast.BoolOp(values=values):
            return next(filter(None, (_always_true(value, has_verdicts) for value in values)), "")
    return ""
