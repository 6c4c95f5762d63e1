import pandas as pd
import pytest

from hustings.analysis.freeform import write_report

ROWS = pd.DataFrame(
    {
        "model": list("aaabb"),
        "status": ["ok", "ok", "failed", "ok", "ok"],
        "age": [1, 3, None, 5, None],
        "vote": ["yes", "no", None, "yes", "yes"],
        "reply": "A reply that is far too long to be taken for a label.",
    }
)


def test_numbers_get_means_and_labels_get_counts(tmp_path):
    page = write_report(tmp_path, "Mine", ROWS, ["age", "vote", "reply"], 7, False)
    assert "2 of 7 conversations are still pending" in page.read_text(encoding="utf-8")
    tables = {path.stem: pd.read_csv(path) for path in tmp_path.glob("tables/*")}
    assert tables.keys() == {"statuses", "means", "column_2"}
    assert tables["means"][["count", "mean"]].to_numpy().tolist() == [[2, 2], [1, 5]]
    assert tables["means"]["std"][0] == pytest.approx(2**0.5)
    votes = tables["column_2"].set_index(["respondent", "value"])["count"].to_dict()
    assert votes == {("a", "no"): 1, ("a", "yes"): 1, ("b", "no"): 0, ("b", "yes"): 2}


@pytest.mark.parametrize(
    ("rows", "shown"),
    [(ROWS[:0], "Too little data"), (ROWS[2:3], "failed")],
    ids=["none", "failed"],
)
def test_with_no_answer_there_is_still_a_page(tmp_path, rows, shown):
    page = write_report(tmp_path, "Mine", rows, ["age", "vote"], 5, False)
    assert shown in page.read_text(encoding="utf-8")
