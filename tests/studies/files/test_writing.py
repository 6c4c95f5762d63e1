import csv
import json
import math
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings.studies.errors import InputError
from hustings.studies.files import parquet, read_items, write_table

COLUMNS = {"text": str, "count": int, "score": float, "flag": bool}
TEXTS = ["=1+1", "+1", "-x", "@SUM(A1)", "\tx", "\rx", " =x", "-1+1", '中文,"\n\x1b[31m', "-384"]
ROWS = [{"text": text, "count": -3, "score": -0.1, "flag": True} for text in TEXTS]
SUFFIXES = [".csv", ".jsonl", ".parquet"]


def test_in_a_spreadsheet_text_stays_text_and_numbers_stay_numbers(tmp_path):
    path = tmp_path / "new" / "out.csv"
    assert write_table(path, COLUMNS | {"=x": str}, [*ROWS, {"score": math.nan}]) == 11
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows, empty = csv.reader(file)
    assert header[-1] == "'=x"
    assert [row[0] for row in rows] == ["'" + text for text in TEXTS[:-2]] + TEXTS[-2:]
    assert rows[0][1:4] == ["-3", "-0.1", "True"]
    assert empty == [""] * 5


def test_json_lines_and_parquet_are_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_ROWS", 4)
    rows = [*ROWS, dict.fromkeys(COLUMNS)]
    write_table(tmp_path / "a.jsonl", COLUMNS, iter(rows))
    write_table(tmp_path / "a.parquet", COLUMNS, iter(rows))
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines())) == rows
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == rows
    assert pq.read_metadata(tmp_path / "a.parquet").num_row_groups == 3


def test_an_empty_table_keeps_its_types(tmp_path):
    write_table(tmp_path / "a.parquet", COLUMNS, [])
    types = pq.read_schema(tmp_path / "a.parquet").types
    assert list(map(str, types)) == ["string", "int64", "double", "bool"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_export_leaves_the_old_file(tmp_path, suffix):
    def rows():
        yield ROWS[0]
        raise KeyboardInterrupt

    path = tmp_path / f"out{suffix}"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, COLUMNS, rows())
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_bad_path_is_refused_before_any_row_is_made(tmp_path):
    rows = iter(ROWS)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"\.csv, \.jsonl, \.parquet"):
        write_table(tmp_path / "out.xlsx", COLUMNS, rows)
    with pytest.raises(InputError, match="cannot be written"):
        write_table(tmp_path / "file" / "out.csv", COLUMNS, rows)
    assert list(rows) == ROWS


cells = st.text("'=+-@\t\n ,;|\"1.a中", max_size=8).map(str.strip)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(rows=st.lists(st.tuples(cells.filter(bool), cells), min_size=1, max_size=4))
def test_our_own_items_file_reads_back_unchanged(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"back{suffix}"
    items = [{"id": f"0{at}", "name": name, "Note": note} for at, (name, note) in enumerate(rows)]
    write_table(path, dict.fromkeys(items[0], str), items)
    try:
        assert list(read_items(path)) == items
    except InputError as error:  # In CSV, a cell whose lines look like rows is ambiguous.
        assert suffix == ".csv" and "look like rows" in str(error)
        assert any("\n" in cell and "," in cell for row in rows for cell in row)


@pytest.mark.parametrize(
    ("kind", "values", "stored"),
    [
        (int, [1, None, 2**63 + 5], [1, None, 2**63 + 5]),
        (int, [-1, 2**63], ["-1", str(2**63)]),
        (int, [1, 10**30], ["1", str(10**30)]),
        (float, [0.5, 2**53 + 1], ["0.5", str(2**53 + 1)]),
        (bool, [True, "maybe"], ["true", "maybe"]),
        (str, ["a", {"b": [1, None, 10**30]}], ["a", f'{{"b":[1,null,{10**30}]}}']),
    ],
)
def test_a_late_value_that_its_type_cannot_hold_stays_exact(
    tmp_path, monkeypatch, kind, values, stored
):
    monkeypatch.setattr(parquet, "_GROUP_ROWS", 1)
    rows = [{"x": value} for value in values]
    for suffix in SUFFIXES:
        write_table(tmp_path / f"a{suffix}", {"x": kind}, rows)
    assert pq.read_table(tmp_path / "a.parquet")["x"].to_pylist() == stored
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines())) == rows
    assert list(read_items(tmp_path / "a.csv", required=()))[-1]["x"] == str(stored[-1])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_half_a_character_is_spelled_out(tmp_path, suffix):
    write_table(tmp_path / f"a{suffix}", {"name": str}, [{"name": "a\ud83d"}])
    assert next(read_items(tmp_path / f"a{suffix}"))["name"] == "a\\ud83d"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_an_ordinary_error(tmp_path, capfd):
    (tmp_path / "a.parquet").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        parquet.write_parquet(tmp_path / "a.parquet", {"x": int}, iter([[1]]))
    assert not capfd.readouterr().err
