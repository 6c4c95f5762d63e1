"""The writing comparison's flags and verdicts, and a small run of it."""

import pytest

from hustings.bench.writing.__main__ import main
from hustings.bench.writing.comparison import Result, verdicts


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--only", "release"], "--release"),
        (["--only", "hf"], "'hf'"),
        (["--persons", "100"], "--persons"),
        (["--batch", "0"], "--batch"),
    ],
)
def test_flags_are_checked_before_anything_starts(capsys, flags, cause):
    with pytest.raises(SystemExit):
        main(flags)
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_a_pass_mark_is_judged_only_where_both_sides_were_measured():
    ours = Result([100, 300], 1, 1, ["a"])
    results = {"local": ours, "generate": ours._replace(wall=2.5)}
    results["release"] = Result([300], 1, 1, ["b"])
    assert [met for _, met in verdicts(results)] == [True, True, False, False]
    assert verdicts({"release": ours}) == []


@pytest.mark.slow
@pytest.mark.model
def test_a_small_run(capsys, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    main(["--persons", "3", "--batch", "2", "--max-tokens", "4", "--only", "local,generate"])
    table = capsys.readouterr().out
    assert "| local | 12 | 4 to 4 |" in table
    assert "local's greedy replies equal those of generate: met" in table
