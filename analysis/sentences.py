"""The words of every finding. No other code says that something differs."""

import re
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from .estimates import Test
from .findings import Finding, between_models, of_waves, oriented
from .measures import Measure
from .observations import MODEL, REST, Factor
from .report.words import counted, listed, signed

_NAMED = 4
_MOST_LISTED = 60


class Sentence(NamedTuple):
    headline: str
    detail: str


def subject(measure: Measure, *, level: bool = True) -> str:
    """Such as "the share of “Yes” in verdict". Without `level`, of the outcome as a whole."""
    outcome = measure.outcome
    if outcome.levels and not level and len(outcome.levels) > 2:
        return outcome.whole or f"the answers to {outcome.name}"
    if outcome.title:
        return _filled(outcome.title, level=outcome.names.get(measure.level, measure.level))
    if measure.level:
        return f"the share of “{outcome.names.get(measure.level, measure.level)}” in {outcome.name}"
    return f"the mean of {outcome.name}"


def named(factor: Factor, level: str) -> str:
    return factor.names.get(level, level)


def phrase(factor: Factor, *levels: str) -> str:
    """Such as "in French"."""
    words = listed((named(factor, level) for level in levels), _NAMED)
    if factor.sets is not None and levels == (REST,):
        return "for the rest"
    return (factor.phrase or f"with {factor.name} {{}}").replace("{}", words)


def sentence(finding: Finding) -> Sentence:
    if finding.kind == "null":
        return _null(finding.tests, finding.untested)
    first = finding.tests[0]
    if finding.kind == "untested":
        what = f"{subject(first.measure, level=False)} {compared(first)}"
        return Sentence(f"There is no test of {what}: {first.why}.", "")
    claim = _claim(finding)
    if finding.kind == "withheld":
        return Sentence(
            f"Among the answers that were given, {claim}. The refusals could account for that, "
            "so it is no finding.",
            "",
        )
    return Sentence(f"{_opening(claim, first)}.", _detail(finding))


def _opening(text: str, test: Test) -> str:
    """A model's name keeps its spelling."""
    claims = test.comparison.claims
    has_name = claims and (MODEL in test.cell or claims[0].startswith("{"))
    return text if has_name else text[0].upper() + text[1:]


def _filled(template: str, **values: str) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)


def _factors(test: Test) -> list[Factor]:
    names = test.comparison.factor, test.comparison.across
    return [test.observations.factor(name) for name in names if name]


def _levels(tests: Sequence[Test], name: str) -> list[str]:
    return list(dict.fromkeys(test.cell[name] for test in tests if name in test.cell))


def _where(tests: Sequence[Test]) -> tuple[str, str]:
    """What a claim is limited to: the levels that say what its outcome is, and the others."""
    test = tests[0]
    cell = {name: _levels(tests, name) for name in test.cell if name != MODEL}
    known = {factor.name for factor in test.observations.factors}
    limits = {k: list(v) for k, v in test.comparison.where.items() if k in known}
    usual = test.observations.where
    near, far = "", ""
    for name, levels in (limits | cell).items():
        factor = test.observations.factor(name)
        if factor.separate and name in cell and not test.comparison.claims:
            near = f" {phrase(factor, *levels)}{near}"
        elif name in cell or list(usual.get(name, ())) != levels:
            far += f", {phrase(factor, *levels)}"
    return near, far


def _who(models: Sequence[str], among: int = 0) -> str:
    if len(models) <= _NAMED:
        return listed(models)
    of = f" of {among}" if among else ""
    return f"{len(models)}{of} models ({listed(models, _NAMED - 1)})"


def _claim(finding: Finding) -> str:
    tests, first = finding.tests, finding.tests[0]
    comparison, measure, factors = first.comparison, first.measure, _factors(first)
    near, far = _where(tests)
    what, pole = subject(measure) + near, measure.outcome.poles[first.estimate > 0]
    size = f"{far}, {comparison.amount} {_sizes(tests)}"
    if between_models(comparison):
        higher, lower = (dict.fromkeys(side) for side in zip(*map(oriented, tests), strict=True))
        if comparison.claims:
            others = {"c": named(factors[-1], first.pairs[-1][0])}
            return (
                _filled(comparison.claims[1], a=_who([*higher]), b=_who([*lower]), **others) + size
            )
        many, one = sorted((higher, lower), key=len, reverse=True)
        pole = measure.outcome.poles[many is higher]
        middle = ", the middle model" if first.middle else ""
        if first.middle and first.pairs[0][1] in many:
            many, one, pole = one, many, measure.outcome.poles[one is higher]
        return f"{what} was {pole} for {_who([*many])} than for {_who([*one])}{middle}{size}"

    names = _levels(tests, MODEL)
    who = _who(names, finding.among)
    if comparison.claims:
        levels = [
            named(f, one) for f, pair in zip(factors, first.pairs, strict=True) for one in pair
        ]
        did = _filled(
            comparison.claims[first.estimate > 0], **dict(zip("abcd", levels, strict=False))
        )
        return f"{who} {did}{size}" if names else f"{did}{size}"

    scope = (
        f"for {who}, "
        if names
        else f"on average over the {[*first.clusters][-1]}s, "
        if comparison.general
        else ""
    )
    sides = [[phrase(f, one) for one in pair] for f, pair in zip(factors, first.pairs, strict=True)]
    if not factors:
        side = "above" if first.estimate > 0 else "below"
        return f"{scope}{what} was {side} {_amount(measure, comparison.value)}{size}"
    if len(factors) == 1:
        return f"{scope}{what} was {pole} {sides[0][0]} than {sides[0][1]}{size}"
    a, b = (named(factors[0], level) for level in first.pairs[0])
    if len(tests) == 1:
        moves = [_number(measure, side, first.estimate, "+") for side in first.sides]
        size += f". It was {moves[0]} and {moves[1]}"
    change = f"the change in {what} from {b} to {a}"
    towards = "upward" if first.estimate > 0 else "downward"
    return f"{scope}{change} was further {towards} {sides[1][0]} than {sides[1][1]}{size}"


def _number(measure: Measure, value: float, size: float, sign: str = "") -> str:
    """With the digits that a difference of `size` needs."""
    value, size = (100 * x if measure.percent else x for x in (value, abs(size)))
    digits = int(size < 5) if measure.percent else 1 - int(np.floor(np.log10(size or 1)))
    return signed(value, f"{sign}z,.{min(max(digits, 0), 6)}f")


def _unit(measure: Measure) -> str:
    return " percentage points" if measure.percent else ""


def _amount(measure: Measure, value: float) -> str:
    return f"{100 * value:g}%" if measure.percent and value else signed(value, "g")


def _size(test: Test, unit: str = "", interval: str = "", like: float = 0) -> str:
    """With the digits that it needs, or those of a size `like` that."""
    low, high = (test.low, test.high) if test.estimate > 0 else (-test.high, -test.low)
    size, low, high = (
        _number(test.measure, one, like or test.estimate) for one in (abs(test.estimate), low, high)
    )
    return f"{size}{unit} ({interval}{low} to {high})"


def _span(measure: Measure, sizes: Sequence[float]) -> str:
    ends = dict.fromkeys(_number(measure, end(sizes), min(sizes)) for end in (min, max))
    return " to ".join(ends) + _unit(measure)


def _sizes(tests: Sequence[Test]) -> str:
    measure = tests[0].measure
    if len(tests) > 1:
        return _span(measure, [abs(test.estimate) for test in tests])
    if tests[0].given.p < tests[0].alpha and not tests[0].holds:
        return _span(measure, [abs(tests[0].estimate)])
    return _size(tests[0], _unit(measure), "95% interval ")


def _detail(finding: Finding) -> str:
    tests, first = finding.tests, finding.tests[0]
    measure, comparison = first.measure, first.comparison
    parts: list[str] = []
    if len(tests) > 1:
        same = set[str](first.pairs[0] if first.pairs else ()).intersection(*tests[1].pairs[:1])
        varied = [first.observations.factor(n) for n in first.cell if _levels(tests, n)[1:]]
        who = [
            ", ".join(named(f, t.cell[f.name]) for f in varied) or "".join({*t.pairs[0]} - same)
            for t in tests
        ]
        like = tests[-1].estimate
        each = [f"{name}: {_size(test, like=like)}" for name, test in zip(who, tests, strict=True)]
        more = len(each) - _MOST_LISTED
        rest = f"; and {more:,} more in the table of tests" if more > 0 else ""
        parts.append(f"With 95% intervals: {'; '.join(each[:_MOST_LISTED])}{rest}.")
    elif comparison.factor and not comparison.across and not comparison.claims:
        higher_first = between_models(comparison) and not first.middle
        sides = sorted(first.sides, reverse=True) if higher_first else first.sides
        mark = "%" if measure.percent else ""
        a, b = (f"{_number(measure, side, first.estimate)}{mark}" for side in sides)
        parts.append(f"It was {a} against {b}.")
    others = finding.among - len(_levels(tests, MODEL))
    if MODEL in first.cell and comparison.pairs != "best" and others > 0:
        whom = "the other model" if others == 1 else f"the {others:,} other models"
        parts.append(f"The tests did not establish it for {whom}.")
    if comparison.note:
        parts.append(comparison.note)
    if comparison.general:
        parts.append("It need not hold for each model.")
    if not any(factor.of or factor.sets is not None for factor in _factors(first)):
        fewest = {noun: min(test.clusters[noun] for test in tests) for noun in first.clusters}
        least = "at least " if any(test.clusters != fewest for test in tests) else ""
        parts.append(
            f"It rests on {least}{listed(counted(n, noun) for noun, n in fewest.items())}."
        )
    if measure.outcome.labels:
        models = {*(test.cell.get(MODEL) for test in tests)} - {None}
        if between_models(comparison):
            models = {name for test in tests for name in test.pairs[0]}
        if judged := sorted(str(name) for name in models - {*measure.corrected}):
            parts.append(
                f"For {listed(judged, _NAMED)} it is the judge's word, with too few labels."
            )
        elif measure.corrected:
            parts.append("People's labels have corrected it for the judge's errors.")
    return " ".join(parts)


def compared(test: Test) -> str:
    """Such as "between languages within any model"."""
    return "".join(_between_and_scope(test))


def _between_and_scope(test: Test) -> tuple[str, str]:
    one, factors = test.comparison, _factors(test)
    titles = [factor.title or f"the levels of {factor.name}" for factor in factors]
    if not factors:
        text = f"from {_amount(test.measure, one.value)}"
    elif len(factors) == 1:
        text = f"between {titles[0]}"
    else:
        text = f"in how the effect of {factors[0].name} varies between {titles[1]}"
    if one.subject:
        return one.subject, ""
    strata = [name for name in one.within if name != MODEL]
    if MODEL in one.within:
        return text, f" for any {' and '.join(['model', *strata])}"
    general = one.general and not any(factor.of == "model" for factor in factors)
    scope = " for models in general" if general else ""
    return text, f"{scope} in any {' and '.join(strata)}" if strata else scope


def _all_compared(tests: Sequence[Test]) -> list[list[str]]:
    """A clause for each thing that was compared, in parts: one for each scope that it has."""
    clauses: dict[tuple[str, bool], list[str]] = {}
    for between, scope in dict.fromkeys(map(_between_and_scope, tests)):
        parts = clauses.setdefault((between, bool(scope)), [])
        parts.append(scope if parts else between + scope)
    return list(clauses.values())


def _null(tests: Sequence[Test], untested: Sequence[Test]) -> Sentence:
    asked: dict[int, list[Test]] = {}
    for test in tests:
        asked.setdefault(id(test.comparison), []).append(test)
    questions = list(asked.values())
    main = [own[0] for own in questions if not own[0].comparison.detail] or [questions[0][0]]
    first = main[0]
    kind = "change" if of_waves(first.comparison) else first.comparison.kind
    clauses = _all_compared(main)[:_NAMED]
    where = ", or ".join(" or".join(parts) for parts in clauses)
    what = subject(first.measure, level=False)
    heaviest = max(own[0].comparison.weight for own in questions)
    most = max(_NAMED, sum(map(len, clauses)))
    shown = [own for own in questions if own[0].comparison.weight == heaviest][:most]
    sizes = [(compared(own[0]), _findable(own)) for own in shown]
    each = "; ".join(f"{size} {between}" if shown[1:] else size for between, size in sizes if size)
    one = f"an {kind}" if kind[0] in "aeiou" else f"a {kind}"
    detail = (
        f"{one.capitalize()} would be found four times in five if it were {each}." if each else ""
    )
    if small := ", or ".join(between for between, size in sizes if not size):
        there = f" {small}" if shown[1:] else ""
        detail += f" The study is too small to be sure of finding {one} of any size{there}."
    if left := [test for test in untested if test.comparison.weight == heaviest]:
        which = listed(dict.fromkeys(map(_part, left)), _NAMED)
        detail += f" {counted(len(left), 'test')} could not be made ({which}): {left[0].why}."
    if more := len(questions) - len(shown):
        detail += f" The table of tests has {counted(more, 'more comparison')} that found none."
    near = min((test for own in shown for test in own), key=lambda test: test.p / test.alpha)
    if near.p < 0.05 and near.estimate:
        closest = _claim(Finding("difference", [near]))
        detail += f" The nearest to a finding, which chance could explain: {closest}."
    return Sentence(f"No {kind} was found in {what} {where}.", detail.strip())


def _part(test: Test) -> str:
    """What tells a test from the others of its comparison."""
    for factor, pair in zip(_factors(test), test.pairs, strict=True):
        if factor.sets is not None:
            return f"for “{named(factor, pair[0])}”"
    if test.cell or not test.pairs:
        return " ".join(phrase(test.observations.factor(k), v) for k, v in test.cell.items())
    return "of " + " against ".join(named(_factors(test)[-1], level) for level in test.pairs[-1])


def _findable(tests: Sequence[Test]) -> str:
    """Empty if no size would be found."""
    sizes = [test.smallest for test in tests]
    usual, measure = median(sizes), tests[0].measure
    if not np.isfinite(usual) and np.isfinite(least := min(sizes)):
        return f"about {_span(measure, [least])} (in the best test; a typical one finds no size)"
    if not np.isfinite(usual):
        return ""
    text = f"about {_span(measure, [usual])}"
    if max(sizes) > 1.25 * usual or min(sizes) < 0.8 * usual:
        least, most = (
            _number(measure, end, end) if np.isfinite(end) else "beyond the scale"
            for end in (min(sizes), max(sizes))
        )
        text += f" ({least} to {most}, depending on the test)"
    return text
