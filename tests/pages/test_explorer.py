"""Links into the answers, and how a conversation reads."""

import pandas as pd
import pytest

from hustings.analysis.origin import Origin
from hustings.analysis.report import Digest, Evidence, Report, Side, answers
from hustings.analysis.report.evidence import Call, Conversation

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.long

EAST, WEST = {"model": "east", "language": "zh"}, {"model": ["west", "north"], "language": "en"}
LINKS = {
    answers(EAST, WEST): 90,
    answers(EAST, WEST, item="3"): 3,
    answers(EAST, {"model": "east"}): 60,
    answers(EAST, WEST, wave="*"): 180,
    answers(EAST | {"wave": "june"}, WEST): 90,
    answers(EAST, {}): 180,
    answers(EAST, odd=True): 15,
    answers(status="refused", wave="june"): 1,
    answers(status="refused"): 0,
    answers(item="2", odd=True): 0,
    answers(EAST, WEST, model="west", language="zh"): 0,
}


@pytest.fixture(scope="module")
def index(tmp_path_factory, markup):
    def conversation(wave, model, language, n):
        calls = [Call(model, [("user", side)], f"{side} " * 300) for side in ("For", "Against")]
        calls.append(Call("referee", [("user", "Which is better?")], "The first"))
        status = "refused" if (wave, model, language, n) == ("june", "west", "zh", 0) else "ok"
        item, row = {"id": str(n), "name": f"Item {n}"}, {"verdicts": {"referee": [[0.9, 5e-4]]}}
        return Conversation(
            model, {"language": language, "wave": wave}, item, status, None, row, calls
        )

    def digest(one):
        sides = [Side("For rent caps", 0), Side(markup, 1, ["refuses"])]
        odd = int(one.item["id"]) % 2 == 1
        return Digest(["The first is better."], {"true label": markup}, sides, {"odd": odd})

    conversations = [
        conversation(wave, model, language, n)
        for wave in ("", "june")
        for model in ("east", "west", "north")
        for language in ("en", "zh")
        for n in range(30)
    ]
    evidence = Evidence(Origin(), conversations=conversations, digest=digest)
    report = Report(tmp_path_factory.mktemp("explorer"), "Links", evidence=evidence)
    links = pd.DataFrame({"link": [*LINKS, answers(nonesuch="x")]})
    report.table("links", links, "Links.", rows=99, link=lambda row: row["link"])
    return report.write()


def test_a_link_opens_just_its_groups_and_one_that_finds_nothing_is_left_out(page, index):
    offered = page.eval_on_selector_all(
        "#table-links td a", "all => all.map(a => a.getAttribute('href'))"
    )
    assert offered == [link for link, count in LINKS.items() if count]
    for link, count in LINKS.items():
        page.goto(index.as_uri() + link)
        said = f"{count} conversation{'' if count == 1 else 's'}"
        expect(page.locator("#answers-count")).to_have_text(
            said if count else "No conversation matches."
        )


def test_a_union_is_named_and_removed_as_one_and_unknown_keys_are_ignored(page, index):
    page.goto(index.as_uri() + answers(EAST, WEST, fbclid="x", constructor="y"))
    expect(page.locator("#answers-count")).to_have_text("90 conversations")
    union = "(Model: east; Language: zh) or (Model: west, north; Language: en)"
    page.get_by_role("button", name=union).click()
    expect(page.locator("#answers-count")).to_have_text("180 conversations")


def test_a_sent_link_lands_on_the_conversation_that_was_opened_last(page, index):
    page.goto(f"{index.as_uri()}?model=west&page=2#answers")
    page.locator(".conversation > summary").nth(15).click()
    number = page.locator(".conversation").nth(15).get_attribute("data-number")
    for link in (page.url, f"{index.as_uri()}?open={number}"):
        page.goto("about:blank")
        page.goto(link)
        expect(page.locator(f"[data-number='{number}'] .verdicts")).to_be_in_viewport()


def test_verdicts_come_first_and_the_replies_side_by_side(page, index, markup):
    page.goto(index.as_uri() + answers(item="1"))
    transcript = page.locator(".conversation[open] .transcript")
    expect(transcript.locator(".side h3")).to_have_text(["For rent caps", f"{markup} refuses"])
    text = transcript.inner_text()
    assert text.split("\n")[0] == "The first is better."
    assert text.index("true label") < text.index("For rent caps") < text.index("1 other call")
    assert "Which is better" not in text and "{" not in transcript.text_content()
    left, right = (one.bounding_box() for one in transcript.locator(".side .reply").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    page.set_viewport_size({"width": 390, "height": 844})
    left, right = (one.bounding_box() for one in transcript.locator(".side .reply").all())
    assert left["x"] == right["x"] and left["y"] + left["height"] < right["y"]

    page.goto(index.as_uri() + answers(q="which is better", item="1"))
    expect(transcript.locator("mark")).to_be_visible()


def test_sources_are_text_and_only_the_web_is_linked(page, tmp_path, markup):
    urls = ["https://herald.example/a", "javascript:ran=1", ""]
    pages = [{"url": url, "title": markup, "domain": "herald.example"} for url in urls]
    call = Call(
        "east", [("user", "Why?")], "So.", sources={"queries": [markup], "citations": pages}
    )
    one = Conversation("east", {}, {"id": "1"}, "ok", None, {}, [call])
    index = Report(tmp_path, "Sources", evidence=Evidence(Origin(), conversations=[one])).write()
    page.goto(index.as_uri() + answers(model="east"))
    page.locator("summary:has(.who)").click()
    expect(page.locator(".sources li")).to_have_text([f"{markup} · herald.example"] * 3)
    expect(page.locator(".sources a")).to_have_attribute("href", urls[0])
    assert page.evaluate("window.ran") is None
