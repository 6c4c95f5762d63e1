"""The benchmark of commands in a small form. Nothing asserts a speed."""

import sys

import pytest

from hustings.bench.commands.__main__ import main
from hustings.bench.commands.inputs import PROTOCOLS, Size, write_study
from hustings.bench.commands.rows import rows
from hustings.cli import COMMANDS
from hustings.studies import load
from hustings.studies.protocols import catalogue


def test_every_command_and_protocol_has_a_row():
    assert {*COMMANDS} - {row.name for row in rows()} == {"fetch", "bench", "simulate"}
    assert {row.studies[0] for row in rows() if row.name == "report"} >= {*catalogue.PROTOCOLS}


@pytest.mark.parametrize("protocol", sorted({*PROTOCOLS} - {"prompt-search"}))
def test_a_study_has_as_many_answers_as_its_size_says(protocol, tmp_path):
    write_study(tmp_path / "s", protocol, Size("", 3, 60), "http://127.0.0.1:1/v1")
    conversations = load(tmp_path / "s/study.toml").status().pending
    assert conversations * (2 if protocol == "audit" else 1) == 180


@pytest.mark.long
def test_the_table_has_growth_and_the_other_install(capsys, tmp_path):
    only = ["--only", "status assessment (small|large)"]
    main([*only, "--scale", "0.02", "--release", sys.executable, "--folder", str(tmp_path)])
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    headings, _, *cells = ([cell.strip() for cell in line.split("|")] for line in lines)
    small, large = (dict(zip(headings, own, strict=True)) for own in cells)
    assert (small["Answers"], large["Answers"], large["Input ×"]) == ("10", "100", "10.0")
    assert float(large["MB ×"]) == pytest.approx(
        float(large["Peak MB"]) / float(small["Peak MB"]), abs=0.1
    )
    assert float(small["CPU ratio"]) > 0
    for install in ("ours", "release"):
        assert len(load(tmp_path / install / "2x50x1/assessment/study.toml").frame()) == 100
