import bz2
import datetime
import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hustings.studies.errors import InputError
from hustings.studies.files import limits, number, read_items, read_table, split_tags, workbook

CLEAN = [
    {"id": "007", "name": "King, Jr.", "name_zh": "金", "tags": "a;b;c;d;e;f", "Born In": "US"},
    {"id": "008", "name": "NA", "name_zh": "", "tags": "a;b;c;d;e;f", "Born In": "NA"},
]
CSV = 'id,name,name_zh,tags,Born In\n007,"King, Jr.",金,a;b;c;d;e;f,US\n008,NA,,a;b;c;d;e;f,NA\n'
SEMICOLONS = (
    'id;name;name_zh;tags;Born In\n007;King, Jr.;金;"a;b;c;d;e;f";US\n008;NA;;"a;b;c;d;e;f";NA\n'
)
TABS = "\n".join("\t".join(row) for row in [CLEAN[0], *(item.values() for item in CLEAN)])


@pytest.fixture
def save(tmp_path):
    def save(content, name="items.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def items(path, **options):
    return list(read_items(path, **options))


def ids(path, **options):
    return [item["id"] for item in read_items(path, **options)]


@pytest.mark.parametrize("required", [("name",), ()])
@pytest.mark.parametrize(
    "text",
    [
        CSV,
        SEMICOLONS,
        TABS,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "sep=;\n" + SEMICOLONS,
        CSV.replace("id,name,name_zh,tags", " ID , Name ,Name-ZH,TAGS"),
        CSV.replace("\n", "\n\n,,,,\n"),
        CSV.replace("\n", ",,\n"),
        CSV.replace('7,"King', '7, "King'),
        CSV.replace("King, Jr.", "King,\N{NO-BREAK SPACE}Jr."),
        "Our persons\n" + CSV,
        "Our persons,,,,\nSaved Monday, by me\n\n" + CSV,
        "Persons, 2024\n" + SEMICOLONS,
        "".join(
            f"{index},{line}\n" for index, line in zip(["", 0, 1], CSV.splitlines(), strict=True)
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(save, text, required):
    assert items(save(text), required=required) == CLEAN


def test_every_format_gives_the_same_items(save, tmp_path):
    listed = [item | {"tags": item["tags"].split(";")} for item in CLEAN]
    pq.write_table(pa.Table.from_pylist(listed), tmp_path / "items.parquet")
    del listed[1]["name_zh"]
    lines = "\n\n".join(map(json.dumps, listed))
    for path in [
        tmp_path / "items.parquet",
        save(lines, "items.jsonl"),
        save(json.dumps(listed), "items.json"),
        save("\ufeff" + json.dumps(listed, indent=2), "indented.json"),
        save(json.dumps({"version": 1, "data": listed}), "wrapped.json"),
        save(gzip.compress(json.dumps(listed).encode()), "items.json.gz"),
        save(TABS, "items.TSV"),
        save(gzip.compress(lines.encode()), "items.jsonl.gz"),
        save(bz2.compress(CSV.encode()), "items.csv.bz2"),
    ]:
        assert items(path) == CLEAN


def test_a_workbook_reads_as_its_author_sees_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet()
    sheet.append(["Our persons"])
    sheet.append([])
    sheet.append(["ID", "Name", "born", "alive", "sum", "share", "note"])
    sheet.append([7, 1984, datetime.date(1918, 7, 18), False, 0.1 + 0.2, 0.07])
    sheet["A4"].number_format = "000"
    sheet["F4"].number_format = "0%"
    book.save(tmp_path / "items.xlsx")
    (record,) = read_table(tmp_path / "items.xlsx", required=["name"])
    assert record.line == 4
    assert list(record.cells.values()) == ["007", "1984", "1918-07-18", "FALSE", "0.3", "7%", ""]


def test_a_note_beside_a_workbooks_table_is_left_out(tmp_path):
    book = openpyxl.Workbook()
    for row in (["name"], ["Ada", None, "check this one"], ["Bo"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert list(read_items(tmp_path / "a.xlsx")) == [{"id": n, "name": n} for n in ("Ada", "Bo")]


def test_commas_in_a_file_of_one_column_are_text(save):
    assert ids(save('name\nKing, Jr.\nSmith, J.\n"Doe, J."\n')) == [
        "King, Jr.",
        "Smith, J.",
        "Doe, J.",
    ]
    for rows in (["Stay, or go?", "Tax, or borrow?"], ["a,b", "c", "d,e", "f,g"]):
        path = save("\n".join(["prompt", *rows]))
        assert [item["prompt"] for item in read_items(path, required=())] == rows


def test_line_ends_inside_a_cell_do_not_depend_on_the_system(save):
    records = list(read_table(save('name,note\r\nA,"one\r\ntwo"\r\nB,x\r\n')))
    assert [(line, cells["note"]) for line, cells in records] == [(2, "one\ntwo"), (4, "x")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "the file is empty"),
        ("a.csv", "name\n\n", "no rows under the header"),
        ("a.csv", "nmae,tags\nA,x;y;z\n", "line 1: there is no column 'name'.*Rename 'nmae'"),
        ("a.csv", "name,x, NAME\nA,b,c\n", "line 1: .*'name' and 'NAME' have the same name"),
        ("a.csv", "name,x\nA,b\nname,x\n", "line 3: the header is repeated"),
        ("a.csv", "name,x\nKing, Jr.,b\nDoe, J.,c\n", "line 2: the row has 3 cells.*quotes"),
        ("a.csv", "name,x\nA,b\nB\n", "line 3: the row has 1 cell, but the header has 2"),
        ("a.csv", 'Title\nname,x\nA,"b\nB,c\n', "line 3: a cell opens with a quote"),
        ("a.csv", 'name,x\nA,"b\nB,"c"\n', "line 2: a cell opens with a quote"),
        ("a.csv", "name,x\n ,b\n", "line 2: 'name' is empty"),
        ("a.csv", "id,name\n,A\n", "line 2: 'id' is empty"),
        ("a.csv", "id,name\n1,A\n2,B\n1,C\n", "line 4: duplicate id '1', which line 2"),
        ("a.csv", "name\nA\nB\nA\n", "line 4: .*duplicate of line 2"),
        ("a.csv", "name,x\nA,1\nA,2\nA,2\n", "line 4: .*duplicate of line 3"),
        ("a.csv", "name\nPerón\n".encode("cp1252"), "not UTF-8.*CSV UTF-8"),
        ("a.csv", "name\nA\n".encode("utf-16"), "not UTF-8"),
        ("a.jsonl", '{"name": "A"}\n{"name": \n', "line 2: this is not JSON"),
        ("a.jsonl", '{"name": "A", "x": NaN}', "line 1: .*Write null"),
        ("a.jsonl", '["A"]\n', "line 1: this is not a JSON object"),
        pytest.param("a.csv.gz", gzip.compress(b"name\nA\n")[:-9], "cannot be read", id="cut-gzip"),
        ("a.csv", "```csv\nname\nA\n```\n", "line 4: this is a Markdown fence"),
        ("a.json", " ", "the file is empty"),
        ("a.json", "[]", "the file is empty"),
        ("a.json", '[\n{"name": "A"},\n\n{"name": ""\n, "x": 1}]', "line 2: 'name' is empty"),
        ("a.json", '[{"name": "A"}, {"name": "A"}]', "line 2: .*duplicate of line 1"),
        ("a.json", '[\n{"name": "A"}\n{"name": "B"}]', "line 3: this is not JSON"),
        ("a.json", '[{"name": "A"},', "not JSON"),
        ("a.json", '{"name": "A"}\n{"name": "B"}', "line 2: .*end its name in .jsonl"),
        ("a.json", '[\n// ours\n{"name": "A"}]', "line 2: .*JSON cannot hold a comment"),
        ("a.json", "[1]", "not a JSON object"),
        ("a.json", '{"name": {"0": "A"}}', 'orient="records"'),
        pytest.param("a.json", "[" * 5000, "not JSON", id="deep"),
        ("a.parquet", "name\nA\n", "not readable Parquet"),
        ("a.xlsx", "name\nA\n", "not a readable workbook"),
        ("a.xls", "name\nA\n", "Save it as one of"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(save, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        items(save(content, name))
    assert name in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: there is no such file"):
        items(tmp_path / "absent.csv")


def test_ragged_rows_are_not_mistaken_for_a_table_under_a_title(save):
    with pytest.raises(InputError, match="line 2: the row has 3 cells"):
        list(read_table(save("topic,text\ntax,Up, or down?\nwar,Yes, or no?\n")))


def test_namesakes_are_numbered_past_names_that_are_taken(save):
    assert ids(save("name,x\nA,1\nA (2),2\nA,3\nA,4\n")) == ["A", "A (2)", "A (3)", "A (4)"]


def test_derived_ids_survive_new_rows_and_moved_columns(save):
    before = ids(save("a,b\n1,2\n3,4\n"), required=())
    after = ids(save("B,a,empty\n9,9,\n2,1,\n4,3,\n"), required=())
    assert after[1:] == before
    assert len(set(after)) == 3


def test_repeats_are_kept_on_request(save):
    first, second = ids(save("text,label\nx,1\nx,1\n"), required=["Text"], keep_repeats=True)
    assert second == f"{first} (2)"


def test_required_columns_are_filled_and_present_ones_need_not_be(save):
    path = save("Text,Group\nx,\n")
    assert items(path, required=[("case", "text")], present=["group"])[0]["group"] == ""
    with pytest.raises(InputError, match="'group' is empty"):
        items(path, required=["group"])


def test_the_older_pantheon_loads_as_it_is(shared):
    found = ids(shared / "data/pantheon/pantheon_1.0.tsv")
    assert len(found) == len(set(found)) == 11_341
    assert "Francis Bacon (2)" in found


def test_limits(save):
    cell = "x" * limits.FIELD
    nested = lambda depth: '{"name": "A", "x": ' + "[" * depth + "]" * depth + "}"  # noqa: E731
    assert items(save(f"name,x\nA,{cell}\n"))[0]["x"] == cell
    assert items(save(nested(limits.NESTING), "a.jsonl"))
    for name, content, message in [
        ("a.csv", f"name,x\nA,{cell}x\n", "line 2: a cell has 4,000,001 characters"),
        ("a.jsonl", json.dumps({"name": cell + "x"}), "line 1: a cell has"),
        ("a.csv", "name\n" + "x" * limits.ROW + "\n", "line 2: the line has more than"),
        ("a.csv", 'name\n"A\n' + f"{cell}\n" * 5, "line 2: .*never closed"),
        ("a.jsonl", nested(limits.NESTING + 1), "nested more than 32"),
        ("a.csv", "name" + ",x" * limits.COLUMNS, "more than 2,000 columns"),
    ]:
        with pytest.raises(InputError, match=message):
            items(save(content, name))


def test_a_workbooks_giant_cell_is_refused_before_it_is_parsed(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", "<t>" + "x" * 21 * limits.FIELD + "</t>")
    with pytest.raises(InputError, match="a cell has more than 4,000,000 characters"):
        items(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("whole", "damaged"),
    [(b"workbookViewId", b"unknown"), (b'<row r="2"', b'<row r="99999999999"')],
)
def test_a_damaged_workbook_gets_a_message(tmp_path, monkeypatch, whole, damaged):
    monkeypatch.setattr(workbook, "_LAST_ROW", 100)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "name", "Ada"
    book.save(tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as a, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as b:
        for name in a.namelist():
            b.writestr(name, a.read(name).replace(whole, damaged))
    with pytest.raises(InputError, match="not a readable workbook"):
        items(tmp_path / "b.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_a_compressed_giant_is_refused_under_a_memory_cap(save):
    path = save(gzip.compress(b"name\n") + gzip.compress(b"x" * 2**20) * 4096, "a.csv.gz")
    script = (
        "import pathlib, psutil, resource, sys\n"
        "from hustings.studies.files import read_items\n"
        "assert not {'pandas', 'pyarrow', 'openpyxl'} & set(sys.modules)\n"
        "cap = psutil.Process().memory_info().vms + 2**27\n"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap))\n"
        "list(read_items(pathlib.Path(sys.argv[1])))"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert "line 2: the line has more than" in done.stderr


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-0,5", -0.5),
        ("0,125", 0.125),
        ("1.234", 1.234),
        ("1234,567", 1234.567),
        ("1,234,567", 1234567),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1\N{NARROW NO-BREAK SPACE}234,5", 1234.5),
        (" \N{MINUS SIGN}2 ", -2),
        ("1,5e3", 1500),
    ],
)
def test_numbers(text, value):
    assert number(text, "a.csv", "line 2") == value


@pytest.mark.parametrize("text", ["1,234", "", "nan", "1e999", "1_000", "1,2,3", "two"])
def test_what_is_not_one_number_is_refused(text):
    with pytest.raises(InputError, match=r"a\.csv, line 2: .*Write"):
        number(text, "a.csv", "line 2")


def test_a_dash_for_a_minus_sign():
    assert number("\N{EN DASH}1,5", "a.csv", "line 2") == -1.5


def test_commas_in_the_first_line_of_a_text_do_not_make_it_a_row(save):
    text = "Is your trust great, fair, or small?\n\nThe press"
    path = save(f'text,id,source\n"{text}",1,poll\n')
    assert items(path, required=["text"]) == [{"text": text, "id": "1", "source": "poll"}]


def test_tags_are_trimmed_and_counted_once():
    assert split_tags(" Peace ;;Free\N{NO-BREAK SPACE}market;Peace;") == ["Peace", "Free market"]


def test_an_array_of_texts_fills_the_column_that_is_needed(save):
    assert ids(save('["Ada", "Bo"]', "a.json")) == ["Ada", "Bo"]


@pytest.mark.parametrize("separator", ["\t", ",", ";", "|", ", "])
@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("between", [0, 1, 60])
def test_two_stray_quotes_do_not_swallow_the_rows_between(save, separator, column, between):
    rows = [[f"t{n}", f"post {n}", "x"] for n in range(between + 3)]
    rows[0][column] = '"We will win'
    rows[-2][column] = 'so it ended"'
    path = save("\n".join(map(separator.join, [["id", "text", "party"], *rows])))
    with pytest.raises(InputError, match=f"line 2: a quote .* closes it on line {between + 3}"):
        items(path, required=["text"])


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("text", ["Hello\nYes, we can; we will", "Debt\nis 1,000", "a\n\nb\tc\nd"])
def test_a_text_of_several_lines_is_still_one_cell(save, separator, text):
    path = save(f'id{separator}text\n1{separator}"{text}"\n')
    assert items(path, required=["text"]) == [{"id": "1", "text": text}]


def test_a_cell_that_ends_in_a_line_break_is_still_one_cell(save):
    path = save('id,text,other\n1,"a,b\n","c,d"\n')
    assert items(path, required=["text"]) == [{"id": "1", "text": "a,b", "other": "c,d"}]


def test_quotes_that_join_lines_in_a_single_column_are_pointed_out(save, caplog):
    assert len(ids(save('name\n"A\nB\nC"\nD\n'))) == 2
    assert "line 2: a quote" in caplog.text and "line 4" in caplog.text


def test_a_file_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(limits, "FILE", 1000)
    monkeypatch.setattr(limits, "JSON", 100)
    rows = b"name\n" + b"\n" * 1000
    for path in save(rows), save(gzip.compress(rows), "a.csv.gz"), save(rows[:200], "a.json"):
        with pytest.raises(InputError, match="which is the limit"):
            items(path)


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_parquet_from_another_writer(tmp_path, compression):
    path = tmp_path / "a.parquet"
    rows = [
        {"name": f"P{n}", "born": datetime.date(1900, 1, 2), "more": {"a": [n]}, "x": n / 2}
        for n in range(40)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=2, compression=compression)
    assert list(items(path)[-1].values()) == ["P39", "P39", "1900-01-02", '{"a":[39]}', "19.5"]


def test_damaged_or_oversized_parquet_gets_a_message(tmp_path, save, monkeypatch):
    pq.write_table(pa.table({"name": ["x" * 500]}), tmp_path / "a.parquet")
    whole = (tmp_path / "a.parquet").read_bytes()
    for damaged in whole[:-20], whole[:4] + bytes(30) + whole[34:], whole[:-300] + whole[-8:]:
        with pytest.raises(InputError, match=r"not readable Parquet|cannot be read"):
            items(save(damaged, "b.parquet"))
    monkeypatch.setattr(limits, "ROW", 100)
    with pytest.raises(InputError, match="rows have more than 100"):
        items(tmp_path / "a.parquet")
