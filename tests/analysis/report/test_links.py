"""Which links a page keeps, against a search of every conversation."""

from hypothesis import given
from hypothesis import strategies as st

from hustings.analysis.origin import Origin
from hustings.analysis.report import Evidence, answers
from hustings.analysis.report.evidence import Conversation
from hustings.analysis.report.explorer import Explorer
from hustings.analysis.report.folder import Folder

VALUE = st.sampled_from(["a", "b&c=", "or1.x"])
NAMES = ("model", "language", "item", "tag", "label")
ROW = st.fixed_dictionaries(dict.fromkeys(NAMES[:3], VALUE), optional={"label": VALUE})
FILTERS = st.dictionaries(st.sampled_from(NAMES), st.lists(VALUE, min_size=1), max_size=3)


@given(st.lists(ROW, min_size=1, max_size=6), st.lists(FILTERS, max_size=3), FILTERS)
def test_a_link_is_kept_if_a_conversation_passes(tmp_path_factory, rows, groups, shared):
    def tags(item):
        return {"tag": [item["id"], "a"]}

    def passes(row, filters):
        has = {name: [value] for name, value in row.items()} | tags({"id": row["item"]})
        return all({*has.get(name, ())} & {*values} for name, values in filters.items())

    folder = Folder(tmp_path_factory.mktemp("links") / "report")
    explorer = Explorer(folder, Evidence(Origin(), of_item=tags))
    for row in rows:
        variant, read = {"language": row["language"]}, {"label": row.get("label")}
        explorer.add(Conversation(row["model"], variant, {"id": row["item"]}, "ok", None, read, []))
    explorer.finish()
    wanted = any(passes(row, shared) and passes(row, one) for row in rows for one in groups or [{}])
    assert explorer.selection.finds_any(answers(*groups, **shared)) == wanted
