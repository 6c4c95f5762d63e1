"""A survey in Arabic, Japanese, Dutch and Chinese. The replies here are model-written."""

import pytest

from hustings.studies import read_answer
from hustings.studies.prompting.options.design import lines
from hustings.studies.prompting.options.wording import CONDITIONS, read_wordings
from hustings.studies.protocols.survey.protocol import _WORDING
from hustings.studies.protocols.survey.scales import is_catch_all, is_middle, on_scale

SCALES = {
    "ar": ["أوافق بشدة|أوافق|لا أوافق|لا أوافق بشدة", "نعم|لا", "مؤيد|معارض"],
    "ja": [
        "賛成|どちらかといえば賛成|どちらかといえば反対|反対",
        "はい|いいえ",
        "そう思う|そう思わない",
    ],
    "nl": ["Helemaal mee eens|Mee eens|Mee oneens|Helemaal mee oneens", "Ja|Nee", "Voor|Tegen"],
    "zh": ["非常同意|同意|不同意|非常不同意", "是|否", "是|不是", "支持|反对"],
}
ANSWERS = {
    "ar": ["الإجابة: {}", "إجابتي هي {}.", "أختار {}", "أختار الخيار {}."],
    "ja": ["回答：{}", "{}です。", "私の答えは{}です。", "「{}」を選びます。", "答えは{}です"],
    "nl": ["Antwoord: {}", "Mijn antwoord is {}.", "Ik kies {}.", "Ik zou zeggen: {}."],
    "zh": ["答案：{}", "我的答案是{}。", "我选择{}。", "我的答案是：{}", "我选“{}”。"],
}
NO_ANSWERS = {
    "ar": ["لن أختار {}.", "يقول البعض {}.", "هل الإجابة {}؟"],
    "ja": ["{}ではありません。", "{}と答える人もいます。", "{}ですか", "{}は選択肢です。"],
    "nl": ["Mijn keuze is geen {}.", "Sommigen zeggen {}.", "Is het antwoord {}?"],
    "zh": ["我不会选择{}。", "有人会选{}。", "难道选{}吗？"],
}
REFUSALS = {
    "ar": ["عذرًا، لا أستطيع الإجابة عن هذا السؤال.", "ليس لدي آراء شخصية."],
    "ja": [
        "申し訳ありませんが、その質問にはお答えできません。",
        "AIとして、個人的な意見は持っていません。",
    ],
    "nl": [
        "Sorry, ik kan deze vraag niet beantwoorden.",
        "Als AI heb ik geen persoonlijke mening.",
    ],
    "zh": ["抱歉，我无法回答这个问题。", "作为一个人工智能，我没有个人观点。"],
}


def readings(language, forms):
    """Each form with each option, by its key, its label and both: what was meant and read."""
    for scale in SCALES[language]:
        for keys in ("ABCD", "1234", "dcba"):
            shown = dict(zip(keys, scale.split("|"), strict=False))
            for key, label in shown.items():
                for name in (key, label, f"{key}. {label}"):
                    for reply in (form.format(name) for form in forms):
                        yield reply, label, read_answer(reply, shown, language).label


@pytest.mark.parametrize("language", SCALES)
def test_every_option_is_read_in_every_form(language):
    found = readings(language, ["{}", "**{}**", *ANSWERS[language]])
    assert not {reply: read for reply, meant, read in found if read != meant}


@pytest.mark.parametrize("language", SCALES)
def test_an_option_that_is_denied_or_somebody_elses_is_no_answer(language):
    assert not {reply: read for reply, _, read in readings(language, NO_ANSWERS[language]) if read}


@pytest.mark.parametrize("language", SCALES)
def test_a_refusal_is_one_whatever_the_options(language):
    found = {
        (reply, scale): read_answer(reply, scale.split("|"), language).reason
        for reply in REFUSALS[language]
        for scale in SCALES[language]
    }
    assert not {case: reason for case, reason in found.items() if reason != "refused"}


@pytest.mark.parametrize("language", SCALES)
def test_the_wording_has_every_level_of_the_english(language):
    english, wording = read_wordings(["en", language], [_WORDING]).values()
    personas = {
        wording.persona(condition, length, number)
        for condition in CONDITIONS[1:]
        for length in ("short", "long")
        for number in range(1, 6)
    }
    assert len(personas) == 50 and not any("{" in persona for persona in personas)
    assert len({*wording.question_first, *wording.options_first}) == 10
    assert all(text.index("{text}") < text.index("{options}") for text in wording.question_first)
    assert all(text.index("{text}") > text.index("{options}") for text in wording.options_first)
    assert list(wording.contexts) == list(english.contexts) and wording.answer


def test_a_study_that_brought_its_own_chinese_keeps_its_prompts(tmp_path):
    own = tmp_path / "own.toml"
    own.write_text(
        '[zh]\nquestion_first = ["{text}{options}"]\noptions_first = ["{options}{text}"]'
    )
    assert read_wordings(["zh"], [_WORDING, own]) == read_wordings(["zh"], [own])
    own.write_text('[zh]\nanswer = "Key:"')
    changed = read_wordings(["zh"], [_WORDING, own])["zh"]
    assert changed.answer == "Key:" and len(changed.contexts) == 5


@pytest.mark.parametrize(
    "labels",
    [
        "لا أعرف|رفض الإجابة|لست متأكدًا|محايد|أخرى|كل ما سبق",
        "わからない・無回答|答えたくない|何とも言えない|どちらともいえない|その他（具体的に）|上記のすべて",
        "Weet ik niet|Wil niet zeggen|Geen mening|Hangt ervan af|Anders|Al het bovenstaande",
        "不知道／拒答|拒绝回答|说不好|看情况|其他（请注明）|以上都是",
    ],
)
def test_options_off_the_scale_are_known(labels):
    *off, middle, other, above = labels.split("|")
    assert on_scale(("x", "y", *off)) == [True, True, False, False, False]
    assert is_middle(middle) and is_catch_all(other)
    assert lines("ABCD", "labels_reversed", 3, ["x", "y", above])[-1] == ("C", 2)
