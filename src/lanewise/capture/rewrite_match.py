"""Turns `match` into tests that call the frame, since Python's own would look at stand-ins. See `patterns.py`."""

import ast
from collections.abc import Callable, Iterator

from lanewise.capture.hooks import hook
from lanewise.capture.scopes import load, located, store


class Case:
    """Builds the test of one case, which binds the case's variables only when the whole pattern has matched."""

    def __init__(self, value: Callable[[ast.expr], ast.expr], temporaries: Iterator[str]) -> None:
        """`value` instruments an expression, and `temporaries` gives unused names."""
        self._value, self._temporaries = value, temporaries
        self._captured: dict[str, str] = {}
        """For each variable that the pattern binds, the temporary that holds its value until then."""

    def test(self, case: ast.match_case, subject: str) -> ast.expr:
        matches = self._test(case.pattern, load(subject))
        bindings = [_done(hook("bind", name, load(each))) for name, each in self._captured.items()]
        return located(_all(matches, *bindings, *([self._value(case.guard)] if case.guard else [])), case.pattern)

    def _test(self, pattern: ast.pattern, subject: ast.expr) -> ast.expr:
        match pattern:
            case ast.MatchValue():
                return hook("operate", "eq", subject, self._value(pattern.value))
            case ast.MatchSingleton():
                return hook("identical", subject, ast.Constant(pattern.value))
            case ast.MatchOr():
                return ast.BoolOp(ast.Or(), [self._test(each, subject) for each in pattern.patterns])
            case ast.MatchAs(pattern=ast.pattern() as inner):
                return _all(self._test(inner, subject), self._capture(pattern.name, subject))
            case ast.MatchAs() | ast.MatchStar():
                return self._capture(pattern.name, subject)
            case ast.MatchSequence():
                star = next((k for k, each in enumerate(pattern.patterns) if isinstance(each, ast.MatchStar)), None)
                wanted = _tuple(*[ast.Constant(not _is_wildcard(each)) for each in pattern.patterns])
                return self._parts(hook("match", "of_sequence", subject, wanted, star), pattern.patterns)
            case ast.MatchMapping():
                name = next(self._temporaries)
                keys = ast.NamedExpr(store(name), _tuple(*map(self._value, pattern.keys)))
                return _all(
                    hook("match", "is_mapping", subject, len(pattern.keys)),
                    self._parts(hook("match", "of_mapping", subject, keys), pattern.patterns),
                    self._capture(pattern.rest, hook("match", "rest_of_mapping", subject, load(name))),
                )
        assert isinstance(pattern, ast.MatchClass)
        kind, keywords = self._value(pattern.cls), _tuple(*map(ast.Constant, pattern.kwd_attrs))
        parts = hook("match", "of_class", subject, kind, len(pattern.patterns), keywords)
        return self._parts(parts, [*pattern.patterns, *pattern.kwd_patterns])

    def _parts(self, parts: ast.expr, patterns: list[ast.pattern]) -> ast.expr:
        """Tests that `parts` gives a list and not None, and that each of its items matches its pattern."""
        name = next(self._temporaries)
        is_found = ast.Compare(ast.NamedExpr(store(name), parts), [ast.IsNot()], [ast.Constant(None)])
        subjects = (ast.Subscript(load(name), ast.Constant(k), ast.Load()) for k in range(len(patterns)))
        return _all(is_found, *map(self._test, patterns, subjects))

    def _capture(self, name: str | None, value: ast.expr) -> ast.expr:
        if name is None:
            return ast.Constant(True)
        return _done(ast.NamedExpr(store(self._captured.setdefault(name, next(self._temporaries))), value))


def _is_wildcard(pattern: ast.pattern) -> bool:
    return isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name is None


def _all(*tests: ast.expr) -> ast.expr:
    return ast.BoolOp(ast.And(), list(tests)) if len(tests) > 1 else tests[0]


def _done(action: ast.expr) -> ast.expr:
    """An expression that evaluates `action`, and is true whatever that gives."""
    return ast.List([action], ast.Load())


def _tuple(*items: ast.expr) -> ast.expr:
    return ast.Tuple(list(items), ast.Load())
