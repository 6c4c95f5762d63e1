"""What an imported row answers of a study's stages, and which of them are left to ask."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from ....engine import Item, Reply, Row
from ....store.records import FAILED
from ...errors import InputError, suggest
from ...files import number
from ...files.cells import tidy
from ...imports.index import Body
from ...imports.rows import Answers, BadCell, Cells
from ...prompting.answers.reasons import REASONS, Missing
from ...prompting.reader import READ_BY
from ...prompting.verdicts import UNDECIDED
from ...studyfile import StudyFile
from .asking import Said, read_plainly
from .conversation import PASSED_OVER, over_turns, why_lost
from .script import Script, Step
from .transcript import Transcript

_STATUSES = {"ok": "", "refused": "refused", "invalid": "", "unknown": "unread", FAILED: FAILED}
"""Each with the reason that it implies."""
_TRUTH = {"true": True, "false": False, "1": True, "0": False}


class Given:
    """Reads the cells of an imported row. Nothing here depends on the words of a prompt."""

    def __init__(self, study: StudyFile, script: Script, why: Mapping[str, str]) -> None:
        self._study, self._script, self._why = study, script, why
        self._needs: dict[str, set[str]] = {}
        """For each step, all the earlier ones that it depends on."""
        self.columns: dict[str, type] = {}
        for step in script.steps:
            direct = {step.follows, *step.quotes}.intersection(self._needs)
            self._needs[step.name] = {x for one in direct if one for x in (one, *self._needs[one])}
            self.columns |= _columns(step)
        self._steps = {step.name: step for step in script.steps}
        self._options = {
            name: _spellings(step)
            for step in script.steps
            for name in (step.name, *(f"{step.name}_by_{judge}" for judge in step.models))
            if step.options
        }
        self._turns: dict[str, list[str]] = {}
        for step in (step for step in script.steps if step.options and step.turn):
            self._turns.setdefault(step.stage.name, []).append(step.name)
        self._left = cache(self._left_by)

    @property
    def recipe(self) -> object:
        script, needs = self._script, {k: sorted(v) for k, v in self._needs.items()}
        steps = [[s.name, s.models, [*s.options], s.plays, bool(s.material)] for s in script.steps]
        models = sorted(self._study.models), sorted(self._study.respondents)
        return [steps, needs, sorted(script.fenced), models, self._why]

    def read(self, cells: Cells, own: Cells, model: str, language: str) -> Answers | None:
        """`cells` are the stages' columns, and `own` those that every export has."""
        row: Row = {}
        texts: dict[str, str] = {}
        for name, cell in cells.items():
            if (cell := cell.strip()) and name in self._options:
                row[name] = self._choice(name, cell)
            elif cell and self.columns[name] is str:
                row[name], texts[name] = None, cell
            elif cell:
                row[name] = _value(name, cell, self.columns[name])
        given = tuple(name for name in self._steps if name in row)
        status, reason = _ending(own)
        if not (given or reason):
            return None
        chosen = [self._steps[name] for name in given if name not in texts]
        for step in chosen:
            if row[step.name] != UNDECIDED:
                row |= _shares(step, row)
        for name, steps in self._turns.items():
            if all(step in row for step in steps):
                row |= over_turns(name, [row[step] for step in steps])
        if own.get(READ_BY):
            row[self._why[READ_BY]] = own[READ_BY]

        to_ask, lacking = self._left(given, model in self._study.respondents)
        gaps = [self._steps[name] for name in lacking if name in cells]
        free = [self._steps[name] for name in given if name in texts]
        # A judge that is new to the row is shown a refusal too, and has the last word on it.
        is_new = bool(to_ask and free) and not gaps and not any(name in cells for name in to_ask)
        if reason and (
            reason == "filtered"
            or not (is_new and all(s.name in self._script.judged for s in free))
        ):
            ours = {self._why["reason"]: reason, self._why["note"]: own.get("note") or None}
            error = {"error": own.get("error") or "it failed elsewhere"}
            return Answers(status, reason, row | (error if status == FAILED else ours), texts)
        lost = [
            (step, Missing("empty", "The imported row lacks it."))
            for step in gaps
            if status != "ok"
        ]
        if is_new or not (chosen or status):  # Otherwise its maker has read the replies.
            cut = reason == "truncated" or own.get("finish") == "length"
            for step in reversed(free):
                ended = "length" if row.get(f"{step.name}_cut", cut) else "stop"
                said = read_plainly(self._script, step, Reply(texts[step.name], ended), language)
                row |= {k: v for k, v in said.columns.items() if k != step.name}
                lost[:0] = [(step, said.missing)] if said.missing else []
        if not lost:
            return Answers("ok", "", row, texts, to_ask)
        found = why_lost(*lost[0])
        row |= {self._why[key]: value for key, value in found.items() if key != "status"}
        return Answers(found["status"], found["reason"], row, texts)

    def _choice(self, name: str, cell: str) -> str:
        options = self._options[name]
        if found := options.get(cell) or options.get(tidy(cell).casefold()):
            return found
        known = sorted({*options.values()})
        raise BadCell(f"{cell[:40]!r} is no choice of {name!r}. {suggest(cell, known)}")

    def _left_by(self, given: Collection[str], has_table: bool) -> tuple[list[str], list[str]]:
        """The steps to ask, and those that cannot be. What a given one was about is neither."""
        behind = {one for name in given for one in self._needs[name]}
        to_ask: list[str] = []
        lacking: list[str] = []
        for name, step in self._steps.items():
            if name not in given and name not in behind:
                speaks = step.plays or not step.models
                able = {*step.models} <= self._study.models.keys() and (has_table or not speaks)
                ready = self._needs[name] <= {*given, *to_ask}
                (to_ask if able and ready else lacking).append(name)
        return to_ask, lacking

    def known(self, body: Body | None) -> dict[str, Said]:
        """What stands in for asking each step that is not to be asked."""
        if body is None:
            return {}
        return {
            name: Said(body.row[name], {}) if name in body.row else PASSED_OVER
            for name in self._steps
            if name not in body.to_ask
        }


def as_calls(script: Script, item: Item, model: str, body: Body) -> Iterator[dict[str, Any]]:
    """The respondent's imported replies as a store has its own, after the study's prompts.

    A row does not say which of its replies cited a page, so the last one has them all.
    """
    transcript, receipt = Transcript(item, script.language, model), body.receipt
    own = [step.name for step in script.steps if body.row.get(step.name) and not step.models]
    for step in script.steps:
        text = body.row.get(step.name)
        if step.name in own:
            yield {
                "model": model,
                "imported": True,
                "request": {"messages": transcript.messages(step), "params": {}},
                "settings": {"imported from": f"{body.file.name}, line {body.line}"},
                "text": body.row.get(f"{step.name}_reply", text),
                "received": receipt.received,
                "reported": receipt.served_model or "",
                "upstream": receipt.upstream,
                "finish": receipt.finish,
                "sources": receipt.sources if step.name == own[-1] else None,
                "reasoning": "",
                "masses": None,
                "cost": None,
            }
        transcript.add(step, text or "")


def _columns(step: Step) -> dict[str, type]:
    name = step.name
    if not step.options:
        return {name: str, f"{name}_cut": bool}
    found: dict[str, type] = {}
    for suffix in ("", *(f"_by_{judge}" for judge in step.models if step.models[1:])):
        found[name + suffix] = str
        found |= {f"{name}_p_{option}{suffix}": float for option in step.options}
    return found | {f"{name}_reply": str, f"{name}_mass": float, f"{name}_orders_agree": bool}


def _spellings(step: Step) -> dict[str, str]:
    options: Sequence[str] = [*step.options]
    if step.material or step.models[1:]:
        options = [*options, UNDECIDED]
    return {tidy(one).casefold(): one for one in options} | {one: one for one in options}


def _shares(step: Step, row: Row) -> Row:
    """All of the probability on the choice, unless the row has a share for each."""
    shares = {f"{step.name}_p_{one}": float(one == row[step.name]) for one in step.options}
    return {} if any(name in row for name in shares) else shares


def _value(name: str, cell: str, kind: type) -> bool | float:
    if kind is bool:
        if cell.lower() not in _TRUTH:
            raise BadCell(f"{name} is {cell[:40]!r}. Write true or false.")
        return _TRUTH[cell.lower()]
    try:
        share = number(cell, None, "")
    except InputError as error:
        raise BadCell(f"in {name}, {error}") from None
    if not 0 <= share <= 1.01:
        raise BadCell(f"{name} is {cell[:40]!r}, and a probability lies between 0 and 1.")
    return share


def _ending(own: Cells) -> tuple[str, str]:
    """The status that the row states, if any, and the reason if that is not ok."""
    status, reason = own.get("status", "").lower(), own.get("reason", "").lower()
    if status and status not in _STATUSES:
        raise BadCell(f"{status[:40]!r} is no status. {suggest(status, _STATUSES)}")
    if status in ("", "ok"):
        return status, ""
    return status, reason if reason in REASONS else _STATUSES[status] or "unread"
