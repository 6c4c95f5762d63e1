"""Quotations and keys are found however a file holds them."""

import gzip
import json
import sqlite3
import unicodedata
import zipfile
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings.analysis.report.folder import Folder
from hustings.analysis.report.packing import write_packed
from hustings.studies.files import write_table
from hustings.studies.publishing import search as searching
from hustings.studies.publishing.quotations import Quotations
from hustings.studies.publishing.search import search

SENTENCE = 'The harbour\'s tolls should pay for "new" dykes'
LONG = "one two three four five six seven eight nine ten eleven twelve"
WITHHELD = Quotations(
    [
        f"{SENTENCE}. Ask yourself.",
        LONG,
        "lab/a-model-3.1-70b-instruct",
        "Write a stern letter about {topic} today",
        "港口的通行费应当用来修建堤坝",
    ]
)
KEY = "k3y/of-the-lab-0123"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"Yes: {SENTENCE.upper()}!", "Yes: [left out]!"),
        ("the harbour’s\ntolls *should* pay for new dykes.", "[left out]."),
        ("7. The harbour's tolls should pa…", "7. [left out] pa…"),
        (LONG.replace("eleven", "and"), "[left out] and twelve"),
        ("t/Write a stern letter about X today", "t/[left out] X today"),
        ("我认为港口的通行费应当用来修建堤坝。", "我认为[left out]。"),
        ("The harbour's tolls should go. Ask lab/a-model-3.1-70b-instruct. 港口的通行费很高", None),
    ],
)
def test_a_quotation_goes_and_a_few_shared_words_stay(text, left):
    assert WITHHELD.removed_from(text) == (left or text)
    assert WITHHELD.found_in(text) == bool(left)


@given(st.lists(st.sampled_from([SENTENCE, LONG, "\n", "\\", '"', " ", "é", "…"]), max_size=8))
def test_what_was_cleaned_holds_no_quotation_and_json_stays_json(pieces):
    cleaned = WITHHELD.removed_from(json.dumps([" ".join(pieces)], ensure_ascii=False))
    assert not WITHHELD.found_in(cleaned) and not WITHHELD.found_in(json.loads(cleaned)[0])


def save(path, text):
    match path.suffix:
        case ".db":  # The text lies across two of the file's pages.
            with closing(sqlite3.connect(path)) as db, db:
                db.execute("CREATE TABLE t (a)")
                db.execute("INSERT INTO t VALUES (?)", (f"{'x' * 4570} {text} {'x' * 3000}",))
        case ".gz":
            path.write_bytes(gzip.compress(text.encode()))
        case ".xlsx":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("strings.xml", text.replace('"', "&quot;"))
        case ".js":
            folder = Folder(path.parent)
            (folder.root / write_packed(folder, "answers", text.encode())).rename(path)
        case ".html":
            path.write_text(text.replace("'", "&#39;").replace("/", "&#47;"))
        case _:
            write_table(path, {"a": str}, [{"a": f"first\n{text}"}])


@pytest.mark.parametrize("suffix", [".db", ".gz", ".xlsx", ".js", ".html", ".csv", ".parquet"])
def test_every_kind_of_file_is_read_as_its_recipient_would(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(searching, "_PIECE", 10)
    for name, text, what in ("a", "harmless", None), ("b", SENTENCE, "left out"), ("c", KEY, "key"):
        (folder := tmp_path / name / "deep").mkdir(parents=True)
        save(folder / f"file{suffix}", text)
        leak = search(folder.parent, [KEY], WITHHELD)
        assert (leak.name == f"deep/file{suffix}" and what in leak.what) if what else leak is None


@pytest.mark.parametrize(
    "sentence",
    [
        "Écoles et cafés doivent être gratuits",
        "市政府是否应该为居民提供免费渡轮",
        "Don’t tax the poor at all",
    ],
)
def test_a_quotation_is_found_escaped_as_json_or_with_loose_accents(sentence):
    quotations = Quotations([sentence])
    for spelled in (sentence, unicodedata.normalize("NFD", sentence)):
        reply = json.dumps({"on": f"“{spelled}”\n"})
        assert json.loads(quotations.removed_from(reply)) == {"on": "“[left out]”\n"}
        stored = json.loads(quotations.removed_from(json.dumps(reply)))
        assert json.loads(stored) == {"on": "“[left out]”\n"}
