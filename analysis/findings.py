"""Which tests become findings. A difference is stated only from tests that hold."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Literal, NamedTuple

from .estimates import Inference, Test
from .observations import LOSSES, MODEL, WAVE, Comparison

MOST = 10
"""The differences that a page states. It says how many more hold."""
_MOST_WITHHELD = 3
_LEAST_JOINED = 3


class Finding(NamedTuple):
    kind: Literal["difference", "null", "withheld", "untested"]
    """A "withheld" difference would hold if refused answers were like the given ones."""
    tests: Sequence[Test]
    """Of a difference: one claim, made of several models, against several or at several levels of
    what it is `within`, the largest first.
    Otherwise all those of an outcome's comparisons."""
    among: int = 1
    """How many models the claim was tested for."""
    untested: Sequence[Test] = ()
    """Of a null: the parts of its comparisons that were too small for a test."""


class Chosen(NamedTuple):
    findings: list[Finding]
    left_out: int
    """Tests that hold, and that no finding states or implies."""

    @property
    def rest(self) -> str:
        return f"{self.left_out:,} more of the tests hold. The table of tests has them all."


def choose(inference: Inference, most: int = MOST) -> Chosen:
    """Every question gets its clearest answer before any gets a second. Changes between waves come
    first, since they bear on all else, and a claim is made in the simplest form that holds."""
    asked: defaultdict[int, list[Test]] = defaultdict(list)
    for test in inference.tests:
        asked[id(test.comparison)].append(test)
    questions = sorted(asked.values(), key=lambda tests: _rank(tests[0].comparison))
    stated: dict[object, int] = {}
    for tests in questions:
        for test in tests:
            if test.holds:
                stated[_claim(test)] = min(stated.get(_claim(test), 99), _conditions(test))
    answers = [
        _joined(
            _gathered([t for t in tests if t.holds and stated[_claim(t)] == _conditions(t)], tests)
        )
        for tests in questions
    ]
    every = [one for one in chain(*zip_longest(*answers)) if one]
    findings = sorted(every[:most], key=lambda one: not of_waves(one.tests[0].comparison))

    nulls: defaultdict[tuple[str, bool], list[Test]] = defaultdict(list)
    untested: list[Finding] = []
    withheld: dict[object, Finding] = {}
    for tests in questions:
        comparison = tests[0].comparison
        if comparison.outcome in LOSSES and not any(any(test.sides) for test in tests):
            continue  # Nothing was lost.
        if not any(test.holds for test in tests):
            if not all(test.why for test in tests):
                nulls[comparison.outcome, of_waves(comparison)] += tests
            elif not comparison.detail:
                untested.append(Finding("untested", tests))
        doubted = [test for test in tests if not test.holds and test.given.p < test.alpha]
        for one in islice(_gathered(doubted, tests), 1):
            withheld.setdefault(_claim(one.tests[0]), one._replace(kind="withheld"))
    findings += islice(withheld.values(), _MOST_WITHHELD)
    findings += [
        Finding("null", [t for t in tests if not t.why], untested=[t for t in tests if t.why])
        for tests in nulls.values()
        if not tests[0].comparison.detail
    ]
    said, rest = ({t for one in own for t in one.tests} for own in (every[:most], every[most:]))
    return Chosen([*findings, *untested], len(rest - said))


def oriented(test: Test) -> tuple[str, str]:
    """Two compared models, the higher first."""
    a, b = test.pairs[0]
    return (a, b) if test.estimate > 0 else (b, a)


def between_models(comparison: Comparison) -> bool:
    return comparison.factor == MODEL and bool(comparison.claims or not comparison.across)


def of_waves(comparison: Comparison) -> bool:
    return WAVE in (comparison.factor, comparison.across)


def _rank(comparison: Comparison) -> tuple[bool, bool]:
    return not of_waves(comparison), comparison.detail


def _claim(test: Test) -> object:
    """What it says, whatever it is limited to."""
    one, measure = test.comparison, test.measure
    levels = one.factor, one.across, *test.pairs, test.estimate > 0
    if one.sides:
        levels = one.sides if test.estimate > 0 else one.sides[::-1], *test.pairs[1:]
    return measure.outcome.name, measure.level, test.cell.get(MODEL), one.general, levels


def _conditions(test: Test) -> int:
    return len({*test.cell, *test.comparison.where} - {MODEL}) + test.comparison.conditions


def _joined(findings: Iterable[Finding]) -> list[Finding]:
    """One claim of the same models at many levels, such as groups of people, is one finding."""
    every = dict(enumerate(findings))
    alike: defaultdict[object, list[int]] = defaultdict(list)
    for at, one in every.items():
        first = one.tests[0]
        if MODEL in first.cell and (strata := [c for c in first.cell.items() if c[0] != MODEL]):
            who = frozenset(test.cell[MODEL] for test in one.tests)
            claim = first.measure.level, *first.pairs, first.estimate > 0
            alike[who, *claim, *strata[:-1]].append(at)
    for at, *others in (own for own in alike.values() if len(own) >= _LEAST_JOINED):
        tests = [*every[at].tests, *(test for other in others for test in every.pop(other).tests)]
        every[at] = every[at]._replace(tests=sorted(tests, key=lambda test: -abs(test.estimate)))
    return list(every.values())


def _gathered(tests: Sequence[Test], asked: Sequence[Test]) -> Iterator[Finding]:
    """The tests as few claims, each as wide as it can be. One level speaks for its outcome.

    A claim that is made names every model that it holds for, also those that another has named.
    """

    def subject(test: Test) -> object:
        return *test.pairs, *test.cell.items()

    groups: dict[object, list[Test]] = _by_claim(tests)
    holding = _by_claim(test for test in asked if test.holds)
    models = len({test.cell.get(MODEL) for test in asked if not test.why})
    told: set[object] = set()
    while groups:
        # Of the levels that the same models differ in, the first is the one that users ask about.
        first = max(groups.values(), key=lambda own: (len(own), -min(t.p for t in own)))
        alike = {subject(test) for test in first}
        claim = next(key for key, own in groups.items() if {subject(t) for t in own} == alike)
        widest: list[Test] = groups[claim]
        if widest[0].holds and not between_models(widest[0].comparison):
            widest = holding[claim]
        yield Finding("difference", sorted(widest, key=lambda t: -abs(t.estimate)), models)
        told |= alike
        left = {key: [t for t in own if subject(t) not in told] for key, own in groups.items()}
        groups = {key: own for key, own in left.items() if own}


def _by_claim(tests: Iterable[Test]) -> dict[object, list[Test]]:
    groups: defaultdict[object, list[Test]] = defaultdict(list)
    for test in tests:
        rest = test.measure.level, *((k, v) for k, v in test.cell.items() if k != MODEL)
        if between_models(test.comparison):
            for side, name in enumerate(oriented(test)):
                groups[*rest, *test.pairs[1:], side, name].append(test)
        else:
            groups[*rest, *test.pairs, test.estimate > 0].append(test)
    return groups
