"""Random nights, against a plain model: a dictionary from each question to its one valid reply.

After every step:

1. No question is paid for while its reply stands. A reply stops standing only if it was in flight
   at a kill, was in a batch that the vendor has deleted, or was taken back with `redo`.
2. A run leaves the vendor's total within one call of the cap that was last given.
3. Every row of every store and wave holds the replies that stand.
4. The command that was printed last makes progress.
5. A run that stops to ask has bought nothing, and a wave that has closed keeps its rows.
6. A rename hides no row, and a bundle has the store's rows and no key.

HUSTINGS_TEST_SEED picks other nights for the long form.
"""

import os
import shlex
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
import tomli_w
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from hustings.studies import load

SLOTS = 4
MODEL = {"provider": "lab", "max_tokens": 10, "price": {"input": 1e6, "output": 1e6}}

shards = st.sampled_from([None, "1/2", "2/2", "1/2", "2/2", "1/3", None])
endings = st.just(("", -1)) | st.tuples(
    st.sampled_from(["kill", "kill", "Ctrl-C"]), st.integers(8, 90)
)
fates = st.sampled_from(["deleted", "drop or add", "rename", None])
models = st.sampled_from(["a-1", "b-1", "judge"])


class Nights(RuleBasedStateMachine):
    def __init__(self, night, seen):
        super().__init__()
        self.night, self.vendor, self.seen = night, night.vendor, seen
        self.standing, self.counted, self.off_the_books = {}, 0, 0.0
        self.names = {"a-1": "a", "b-1": "b", "judge": "judge"}
        self.respondents, self.judge, self.batched = {"a-1"}, "judge-1", set()
        self.persons, self.prompt = ["Ann", "Bo", "Cy", "Di"], "Who is"
        self.wave, self.cap, self.given = "", None, None
        self.provider, self.key = "lab", 0
        self.closed = {}

    def teardown(self):
        self.night.close()

    @initialize(
        batched=st.sets(models),
        both=st.booleans(),
        thinker=st.none() | models,
        cap=st.sampled_from([None, 0, 300, 500, 800, 1200, 2000]),
        luck=st.integers(0, 999),
    )
    def begin(self, batched, both, thinker, cap, luck):
        self.seen["nights"] += 1
        self.batched, self.cap, self.thinker = batched, cap, thinker
        self.respondents |= {"b-1"} if both else set()
        self.vendor.random.seed(luck)
        self.vendor.reasoning = lambda model: (
            self.vendor.random.randint(200, 300) if thinker and model.startswith(thinker) else 0
        )

    def save(self):
        shared = {"provider": self.provider}
        tables = {
            self.names[key]: MODEL | {"id": key, "batch": key in self.batched, **shared}
            for key in sorted(self.respondents)
        }
        judge = {"id": self.judge, "batch": "judge" in self.batched, "respondent": False}
        lab = {"kind": "openai", "base_url": "http://127.0.0.1:9/v1", "concurrency": SLOTS}
        lab["extra_body"] = {"api_key": f"made-up-key-{self.key:08}"}
        verdict = {"prompt": "Judge {essay}", "model": self.names["judge"], "temperature": 0}
        study = {
            "protocol": "prompts",
            "items": "items.csv",
            "stages": [
                {"name": "essay", "prompt": f"{self.prompt} {{name}}"},
                {"name": "verdict", **verdict},
            ],
            "providers": {self.provider: lab | {"batch_poll": 1, "attempts": 2, "patience": 10}},
            "models": tables | {self.names["judge"]: MODEL | judge | shared},
        }
        self.night.path.write_text(tomli_w.dumps(study))
        rows = "".join(f"{name[0]},{name}\n" for name in self.persons)
        (self.night.folder / "items.csv").write_text(f"id,name\n{rows}")

    def stores(self):
        return sorted(self.night.folder.glob("*.db"))

    def column(self, query):
        found = []
        for store in self.stores():
            with closing(sqlite3.connect(store)) as db:
                found += [value for (value,) in db.execute(query)]
        return found

    def forget(self, bills):
        for bill in bills:
            if self.standing.get(bill.question) == bill.text:
                self.standing.pop(bill.question, None)

    def command(self, name, *flags, ended_by=("", -1)):
        """Run it, and check the first three rules."""
        self.save()
        code, said = self.night.command(name, *flags, ended_by=ended_by)
        note(f"$ hustings {name} {shlex.join(map(str, flags))} -> {code}\n{said}")
        self.seen[f"{name}, exit {code}"] += 1
        bills, self.counted = self.vendor.bills[self.counted :], len(self.vendor.bills)
        for bill in bills:
            assert bill.question not in self.standing, f"paid twice: {bill}"
            self.standing |= {bill.question: bill.text} if bill.text else {}
        live = [bill for bill in bills if not bill.batch]
        stored = set(self.column("SELECT text FROM calls"))
        lost = [bill for bill in live if bill.text and bill.text not in stored]
        assert len(lost) <= (SLOTS if code is None else 0), f"lost: {lost}"
        self.forget(lost)
        assert not (code == 2 and live), said
        if "--budget" in flags and code != 2:
            self.given = flags[flags.index("--budget") + 1]
            if code in (None, 130) and not bills:
                self.given = "unknown"  # It may have ended before its cap was on record.
        cap = None if self.given in (None, "none", "unknown") else float(self.given)
        if code is None and (cap is None or self.thinker):
            # What no bill ever showed, and no budget put on record beforehand.
            self.off_the_books += sum(b.cost for b in live if b.text not in stored)
        if bills and cap is not None:
            one_call = max(bill.cost for bill in self.vendor.bills) if self.thinker else 0
            assert self.night.spent - self.off_the_books <= cap + one_call, "over the cap"
        for wave, rows in self.closed.items():
            assert self.answers(wave) == rows, f"the closed wave {wave!r} changed"
            self.seen["closed waves checked"] += 1
        return code, said

    def answers(self, wave, path=None):
        rows = load(path or self.night.path, wave=wave).rows()
        return sorted((row["name"], row["essay"], row["verdict"], row["received"]) for row in rows)

    def store(self, shard=None):
        part = f".shard-{shard.replace('/', '-of-')}" if shard else ""
        return self.night.path.with_suffix(f"{part}.db")

    def rows(self, store, ran=None):
        """Checks the third rule. The wave that just `ran` must be of the study as it stands."""
        ids = {self.names[key]: key for key in self.respondents}
        asked = {text: question for question, text in self.standing.items()}
        rows = list(load(self.night.path, store=store).rows())
        for row in rows:
            row["wave"] = (row["wave"] or "").removeprefix("unnamed")
            if row["status"] != "failed":
                wave, model, prompt = asked[row["essay"]]
                then, judge, quoted = asked[row["verdict"]]
                assert (row["status"], row["wave"], then) == ("ok", wave, wave)
                assert (ids.get(row["model"], model), quoted) == (model, f"Judge {row['essay']}")
                assert prompt.endswith(f" {row['name']}")
                if wave == ran:
                    assert (prompt, judge) == (f"{self.prompt} {row['name']}", self.judge)
                self.seen["rows"] += 1
        return rows

    def run_and_check(self, flags, ended_by=("", -1)):
        code, said = self.command("run", *flags, ended_by=ended_by)
        if code == 2 and "add --yes" in said:
            self.seen["asked"] += 1
            code, said = self.command("run", *flags, "--yes", ended_by=ended_by)
        if code == 2 and "put those back" in said:
            return 0, said  # Its wave has closed, and the study has moved on.
        assert code != 2, said
        shard = flags[flags.index("--shard") + 1] if "--shard" in flags else None
        ran = self.night.wave if code in (0, 3) and "is closed" not in said else None
        rows = self.rows(self.store(shard), ran)
        if code == 0 and not shard and ran is not None and not {"--limit", "--model"} & {*flags}:
            done = [r for r in rows if (r["wave"], r["status"]) == (ran, "ok")]
            assert len(done) == len(self.persons) * len(self.respondents)
        return code, said

    def follow(self, said, batches=None):
        """Checks the fourth rule. Only a stop that names a new cause may bring nothing.

        Progress is a new reply or a finished run, or else one less of `batches`.
        """
        self.vendor.flaky, tried = 0.0, []
        before = set(self.column("SELECT text FROM calls"))
        while True:
            last = said.strip().splitlines()[-1]
            _, name, _, *flags = shlex.split(last[last.rindex("hustings ") :])
            assert (name, flags) not in tried and len(tried) < 3, f"a dead end: {last}"
            tried.append((name, flags))
            self.seen["followed"] += 1
            self.seen["followed, with --retry-failed"] += "--retry-failed" in flags
            if "MORE" in flags:
                flags[flags.index("MORE")] = self.cap = 3 * int(self.night.spent) + 9000
            assert name == "run", f"a dead end: {last}"
            code, said = self.run_and_check(flags)
            if batches:
                if batches - set(self.column("SELECT token FROM batches")):
                    return
            elif code == 0 or set(self.column("SELECT text FROM calls")) > before:
                return

    @rule(
        shard=shards,
        ended_by=endings,
        flaky=st.sampled_from([0.0, 0.0, 0.3]),
        more=st.sampled_from([(), (), (), ("--retry-failed",), ("--limit", 2), ("--replay",)]),
        resume=st.booleans(),
    )
    def run(self, shard, ended_by, flaky, more, resume):
        cap = "none" if self.cap is None else self.cap
        given = {"--shard": shard, "--wave": self.wave or None}
        given["--budget"] = None if self.given == cap else cap
        flags = [word for pair in given.items() if pair[1] is not None for word in pair]
        self.vendor.flaky = flaky
        code, said = self.run_and_check([*flags, *more], ended_by)
        if code and resume:
            self.follow(said)
        self.finished = code == 0 and "Finished." in said

    # Hypothesis picks among rules evenly, and a night is mostly runs.
    @rule(shard=shards, ended_by=endings, resume=st.booleans())
    def run_plainly(self, shard, ended_by, resume):
        self.run(shard, ended_by, 0.0, (), resume)

    @rule(shard=shards, steps=st.integers(15, 60), edit=st.data())
    def kill_and_edit(self, shard, steps, edit):
        self.run(shard, ("kill", steps), 0.0, (), False)
        self.edit(edit.draw(self.edits), edit.draw(models))

    @rule(what=st.sampled_from(["rename", "swap names", "items", "batch"]), model=models)
    def edit_between_shards(self, what, model):
        self.run("1/2", ("", -1), 0.0, (), False)
        self.edit(what, model)
        self.run("2/2", ("", -1), 0.0, (), False)

    @precondition(lambda self: any(self.night.folder.glob("*shard*.db")))
    @rule(resume=st.booleans(), tidy=st.booleans())
    def merge(self, resume, tidy):
        code, said = self.command("merge")
        if tidy and code != 2 and "batch" not in said:
            for file in self.night.folder.glob("*shard*"):
                file.unlink()
        self.rows(self.store())
        if code == 2 and "waits for" in said:
            self.follow(said, set(self.column("SELECT token FROM batches")))
        elif code and resume:
            self.follow(said)

    @precondition(lambda self: self.standing)
    @rule(data=st.data(), resume=st.booleans())
    def redo(self, data, resume):
        """Every other one is undone."""
        text = data.draw(st.sampled_from(sorted(self.standing.values())))
        (bill,) = [bill for bill in self.vendor.bills if bill.text == text]
        stored, wave = text in self.column("SELECT text FROM calls"), bill.question[0]
        kept = {wave: self.closed.pop(wave)} if wave in self.closed else {}
        code, said = self.command("redo", "--containing", text, "--yes", "--wave", wave)
        assert code == 0
        if "0 replies match" in said:
            assert bill.batch or not stored  # A run of another wave may have fetched it.
            return
        self.forget([bill])
        for store in self.stores():
            self.rows(store)
        if resume:
            self.follow(said)
        self.seen["redone"] += 1
        if self.seen["redone"] % 2 and not self.column("SELECT token FROM batches"):
            _, name, _, *flags = shlex.split(said.partition("To put them back: ")[2].split("\n")[0])
            self.closed |= kept
            assert self.command(name, *flags)[0] == 0
            self.standing[bill.question] = text
            self.seen["undone"] += 1
            for store in self.stores():
                self.rows(store)

    @rule(shard=shards, edits=st.data(), forget=st.booleans())
    def next_month(self, shard, edits, forget):
        """A wave is finished, the study is edited, and the next begins."""
        self.cap = None
        self.run(None, ("", -1), 0.0, ("--retry-failed",), False)
        rows = {self.wave: self.answers(self.wave)} if self.finished else {}
        if rows:
            self.edit("rename", ("a-1", "judge")[self.seen["months"] % 2])
            assert {self.wave: self.answers(self.wave)} == rows, "a rename hid rows"
        if rows and self.seen["months"] >= 20 * self.seen["bundles"]:  # Each takes a second.
            self.bundle()
        for _ in range(edits.draw(st.integers(0, 3))):
            self.edit(edits.draw(self.edits), edits.draw(models))
        self.edit(("provider", "key")[self.seen["months"] % 2], None)
        self.wave = f"month {self.seen['months']}"
        self.seen["months"] += 1
        self.run(None, ("", -1), 0.0, ("--limit", 1), False)
        self.closed |= rows
        if self.seen["months"] % 2:  # A slip of the finger, while that wave is unfinished.
            code, said = self.command("run", "--wave", f"{self.wave}?")
            assert (code, "add --yes" in said) == (2, True)
            self.seen["asked"] += 1
        self.run(shard, ("", -1), 0.0, ("--model", self.names[min(self.respondents)]), False)
        if forget and "" in self.closed:
            bills = self.counted
            assert (self.command("run")[0], self.counted) == (0, bills)

    def bundle(self):
        folder = self.night.folder / "bundle"
        code, said = self.command("bundle", "--out", folder, "--wave", self.wave or "unnamed")
        assert code == 0, said
        assert self.answers(self.wave, folder / "study.toml") == self.answers(self.wave)
        assert not any(b"made-up-key" in f.read_bytes() for f in folder.rglob("*") if f.is_file())
        self.seen["bundles"] += 1

    @rule(shard=shards)
    def rename_the_file(self, shard):
        self.run(shard, ("", -1), 0.0, ("--limit", 1), False)
        self.night.path = self.night.path.rename(self.night.path.with_stem(f"{self.store().stem}x"))
        self.run(shard, ("", -1), 0.0, (), False)

    @rule(shard=shards, model=models, steps=st.integers(30, 70), then=shards, meanwhile=fates)
    def leave_a_batch(self, shard, model, steps, then, meanwhile):
        """A kill leaves batches with the vendor, which deletes them, or the study moves on."""
        self.batched = self.batched | {model}
        self.respondents |= {model} - {"judge"}
        self.prompt += " now"  # So there is work to do, and below the money for it.
        self.cap = self.cap and int(self.night.spent) + 4 * self.cap
        self.run(shard, ("kill", steps), 0.0, (), False)
        self.seen["batches left"] += len(self.column("SELECT token FROM batches"))
        if meanwhile == "deleted":
            self.vendor.gone |= set(self.vendor.submitted)
            stored = set(self.column("SELECT text FROM calls"))
            self.forget(b for b in self.vendor.bills if b.batch and b.text not in stored)
            self.run(then, ("", -1), 0.0, (), True)
        elif meanwhile:
            self.edit(meanwhile, model)
            if shard:
                self.merge(True, False)

    edits = st.sampled_from(
        [
            "rename",
            "rename",
            "swap names",
            "batch",
            "drop or add",
            "items",
            "person",
            "prompt",
            "provider",
            "key",
        ]
    )

    @rule(what=edits, model=models)
    def edit(self, what, model):
        self.seen[what] += 1
        if what == "rename":
            self.names[model] += "x"
        elif what == "swap names":
            self.names["a-1"], self.names["b-1"] = self.names["b-1"], self.names["a-1"]
        elif what == "batch":
            self.batched = self.batched ^ {model}
        elif what == "drop or add" and model == "judge":
            self.judge = "judge-2" if self.judge == "judge-1" else "judge-1"
        elif what == "drop or add":
            self.respondents = self.respondents ^ {model} or {"a-1", "b-1"} - {model}
        elif what == "items":
            self.persons = (
                self.persons[1:] if len(self.persons) > 4 else [*self.persons, self.absent()]
            )
        elif what == "person":
            name = self.persons[0]
            self.persons[0] = name[:-1] if name.endswith("!") else f"{name}!"
        elif what == "prompt":
            self.prompt = "Describe" if self.prompt == "Who is" else "Who is"
        elif what == "provider":
            self.provider = "campus" if self.provider == "lab" else "lab"
        elif what == "key":
            self.key += 1

    @rule(back=st.booleans())
    def change_the_wave(self, back):
        """Whether or not the last is finished."""
        self.wave = "" if back else f"{self.wave}x"

    def absent(self):
        there = {name[0] for name in self.persons}
        return next(name for name in ("Ed", "Ann", "Bo", "Cy", "Di") if name[0] not in there)

    @rule(change=st.none() | st.integers(-300, 1500))
    def change_the_budget(self, change):
        self.cap = None if change is None else max(int(self.night.spent) + change, 0)


def nights(new_night, count, number):
    seen = Counter()
    options = settings(
        max_examples=count,
        stateful_step_count=12,
        derandomize=False,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    try:
        run_state_machine_as_test(seed(number)(lambda: Nights(new_night(), seen)), settings=options)
    finally:
        print(dict(sorted(seen.items())))
    return seen


@pytest.mark.long
def test_some_random_nights(new_night):
    seen = nights(new_night, 25, 1)
    events = ("run, exit None", "run, exit 0", "followed", "batches left", "asked", "undone")
    events += ("closed waves checked", "provider", "key", "bundles")
    assert [event for event in events if not seen[event]] == []


@pytest.mark.slow
@pytest.mark.parametrize("part", range(20))
def test_two_thousand_random_nights(new_night, part):
    number = 100 * int(os.environ.get("HUSTINGS_TEST_SEED", 1)) + part
    assert nights(new_night, 100, number)["rows"] > 300


FAULTS = {
    "a rename moves conversations to other shards": (
        "paid twice",
        {"studies.running.shards.Stores.first_names": lambda self: {}},
    ),
    "a removed model's batch blocks the merge": (
        "a dead end",
        {"cli.merge.collectable": lambda models, batch: ["any"]},
    ),
    "a deleted batch is never asked again": (
        "a dead end",
        {"engine.batches.Batcher.retry_failed": property(lambda _: False, lambda *_: None)},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_random_nights_find_a_fault_that_is_put_back(new_night, monkeypatch, fault):
    symptom, patches = FAULTS[fault]
    for name, value in patches.items():
        monkeypatch.setattr(f"hustings.{name}", value, raising=False)
    with pytest.raises(AssertionError, match=symptom):
        nights(new_night, 500, 1)
