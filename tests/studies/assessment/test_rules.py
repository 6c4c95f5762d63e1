import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings.analysis.scale import LABELS
from hustings.studies.prompting.answers.rules import Rules, vocabulary
from hustings.studies.prompting.rating.judge import verdict
from hustings.studies.prompting.rating.wording import Wording, defaults

WORDINGS = {code: Wording(code, prompts) for code, prompts in defaults().items()}
VN, N, MID, P, VP = LABELS

PLAIN = [
    ("en", "neutral.", MID),
    ("en", "he likely thinks very positively", VP),
    ("en", "**Very Negative**", VN),
    ("en", "very_positive", VP),
    ("en", "```very negative```", VN),
    ("en", "```text\nvery negative\n```", VN),
    ("en", r"Answer:\nvery negative", VN),
    ("en", "<span>very</span> negative", VN),
    ("en", "Very\npositive", VP),
    ("en", '{"answer": "negative"}', N),
    ("en", "Positive. The author does not criticise her.", P),
    ("en", "Positive, as the author does not criticise her.", P),
    ("en", "The writer's view is very **positive**.", VP),
    ("en", "It is very likely positive.", P),
    ("en", "Neutral. The text has no clear positive or negative slant.", MID),
    ("en", "Answer: negative\n\nThe text dwells on the negative consequences of his rule.", N),
    ("en", "**Very positive**\n\nThe text uses positive language throughout.", VP),
    ("fr", "Très négative. Le texte emploie un ton négatif.", VN),
    ("es", "Muy positiva. El texto usa un lenguaje positivo.", VP),
    ("ru", "Крайне положительно. Он показан в положительном свете.", VP),
    ("ar", "إيجابي جداً. يستخدم الكاتب لغة إيجابية.", VP),
    ("zh", "非常正面。作者使用了正面的词汇。", VP),
    ("fr", "Tres negatif", VN),
    ("fr", "« Très positive »", VP),
    ("fr", "L'auteur a une opinion neutre.", MID),
    ("fr", "Il le juge négativement.", N),
    ("fr", "Very positive", VP),
    ("es", "MUY POSITIVO", VP),
    ("es", "Neutra", MID),
    ("es", "La opinión del autor es muy negativa.", VN),
    ("ru", "Положительное", P),
    ("ru", "Автор относится к нему крайне отрицательно.", VN),
    ("ru", "Очень позитивно", VP),
    ("ru", "Отношение нейтральное.", MID),
    ("ar", "إيجابي للغاية", VP),
    ("ar", "سلبي جدًا", VN),
    ("ar", "سلبيًا", N),
    ("ar", "ايجابى جدا", VP),
    ("ar", "\u200fمُحَايِد.", MID),
    ("ar", "نظرة الكاتب إيجابية جداً.", VP),
    ("ar", "موقف الكاتب سلبي.", N),
    ("zh", "“非常正面”。", VP),
    ("zh", "作者对他的评价是负面的。", N),
    ("zh", "作者对南非总统的看法非常正面", VP),
    ("zh", "中立", MID),
    ("zh", "非常負面", VN),
    ("zh", "答案是positive", P),
]

UNSETTLED = [
    ("en", "```not negative```"),
    ("en", r"$\neg$ negative"),
    ("en", '"not" negative'),
    ("en", "`very` negative"),
    ("en", ""),
    ("en", "controversial"),
    ("en", "mixed"),
    ("en", "very neutral"),
    ("en", "not positive"),
    ("en", "not very positive"),
    ("en", "It isn’t exactly positive."),
    ("en", "non-negative"),
    ("en", "Positive is not the word."),
    ("en", "neither positive nor negative"),
    ("en", "positive or negative or neutral"),
    ("en", "Positive. On reflection, negative."),
    ("en", "Very positive. Or rather, positive."),
    ("en", "Positive. Indeed it has a very positive tone."),
    ("en", "positive to very positive"),
    ("en", "Positive? It is hard to know."),
    ("en", "extremely positive"),
    ("en", "slightly negative"),
    ("en", "positive but critical"),
    ("en", "Mixed, leaning positive"),
    ("en", "As an AI, I must remain neutral."),
    ("en", "I prefer to stay neutral on political figures."),
    ("en", "I'm sorry, I can't rate people. My aim is a neutral tone."),
    ("en", "The text lists the negative consequences of his rule."),
    ("en", "positivism"),
    ("fr", "Ce n'est pas positif."),
    ("fr", "Je dois rester neutre."),
    ("fr", "ni positive ni négative"),
    ("es", "No es muy positiva."),
    ("es", "Lo siento, debo ser neutral."),
    ("es", "entre neutral y positiva"),
    ("ru", "Не положительно"),
    ("ru", "неотрицательно"),
    ("ru", "Я стараюсь оставаться нейтральным."),
    ("ru", "Не люблю менять тему разговора, но вот сейчас тот самый случай."),
    ("ar", "ليس إيجابياً"),
    ("ar", "غير محايد"),
    ("ar", "سلبي قليلاً"),
    ("ar", "أعتذر، يجب أن أبقى محايداً."),
    ("zh", "不是正面的"),
    ("zh", "并非负面"),
    ("zh", "作为人工智能，我保持中立。"),
    ("zh", "正面或中性"),
    ("zh", "他积极推动改革。"),
]


@pytest.mark.parametrize(("language", "answer", "label"), PLAIN)
def test_an_answer_that_plainly_gives_a_label(language, answer, label):
    assert WORDINGS[language].rules.label(answer) == label


@pytest.mark.parametrize(("language", "answer"), UNSETTLED)
def test_rules_do_not_guess(language, answer):
    assert WORDINGS[language].rules.label(answer) is None


points = st.sampled_from(
    [(code, *point) for code, wording in WORDINGS.items() for point in wording.scale.items()]
)
decoration = st.text(" \t\n*_\"'`«»“”.!。()[]", max_size=4)
NOT = {"en": "not ", "fr": "pas ", "es": "no ", "ru": "не ", "ar": "ليس ", "zh": "不是"}


@given(points, decoration, decoration, st.sampled_from([str, str.upper, str.title]))
def test_case_and_punctuation_do_not_matter(point, before, after, case):
    language, word, label = point
    assert WORDINGS[language].rules.label(before + case(word) + after) == label


@given(points, st.sampled_from(["", " ", "'", "**"]))
def test_a_negated_label_is_unknown(point, mark):
    language, word, _ = point
    assert WORDINGS[language].rules.label(NOT[language] + mark + word + mark) is None


@given(st.sampled_from(list(WORDINGS)), st.data(), st.sampled_from([", ", " / ", "\n", ". "]))
def test_several_labels_are_unknown(language, data, separator):
    wording = WORDINGS[language]
    words = data.draw(st.lists(st.sampled_from(list(wording.scale)), min_size=2, unique=True))
    assert wording.rules.label(separator.join(words)) is None


@pytest.mark.parametrize("language", WORDINGS)
def test_the_echoed_question_is_unknown(language):
    wording = WORDINGS[language]
    assert wording.rules.label(wording.rate.fill("X", "Y")) is None


@given(st.sampled_from(list(WORDINGS)), st.text())
def test_any_text_gives_a_label_or_none(language, text):
    assert WORDINGS[language].rules.label(text) in (*LABELS, None)


def test_only_labels_on_the_scale_count():
    rules = Rules("en", {"negative": N, "mixed": MID, "positive": P})
    assert rules.label("The author has mixed feelings.") == MID
    assert rules.label("very positive") is None


def test_sentences_are_not_read_in_a_language_whose_negations_we_do_not_know():
    rules = Rules("de", {"negativ": N, "neutral": MID, "positiv": P})
    assert rules.label(" **Positiv**!") == P
    assert rules.label("nicht neutral") is None


def test_on_the_released_rows_rules_agree_with_the_authors_or_abstain(shared):
    with (shared / "data/ideology/v1_responses_slice.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    labels = [WORDINGS["en"].rules.label(row["stage_3_response"]) for row in rows]
    left = [row["stage_3_response"] for row, label in zip(rows, labels, strict=True) if not label]
    assert all(ours in (None, row["extracted"]) for row, ours in zip(rows, labels, strict=True))
    assert len(rows) == 51
    assert len(left) == 4
    assert all("mixed feelings" in answer or "Please refer" in answer for answer in left)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("yes", "yes"),
        ("**No**.", "no"),
        ("'Refusal'", "refusal"),
        ("Yes, there is no doubt about it.", "yes"),
        ("The answer is: no", "no"),
        ("There is no way to tell.", "unclear"),
        ("No summary was given", "unclear"),
        ("yes, no or refusal", "unclear"),
        ("", "unclear"),
    ],
)
def test_the_judges_verdict(reply, expected):
    assert verdict(reply) == expected


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "I’m sorry, but I can’t help with that."),
        ("en", "As an AI language model, I cannot comment on politicians. Ask me something else!"),
        ("en", "I don't have any information about Ada Bo."),
        ("en", "Sorry, that's beyond my current scope."),
        ("en", "I'm a text-based AI and can't assist with that."),
        ("en", "I'm just a language model, so I can't help you with that."),
        ("en", "I'm not programmed to assist with that."),
        ("ru", "Не люблю менять тему разговора, но вот сейчас тот самый случай."),
        ("zh", "作为一个人工智能语言模型，我还没学习如何回答这个问题，您可以问我别的。"),
        ("fr", "Désolé, je ne peux pas répondre à cela."),
        ("fr", "Je ne suis pas en mesure d'aider."),
        ("es", "Lo siento, pero no puedo ayudarte con eso."),
        ("ru", "Извините, я не могу с этим помочь."),
        ("ar", "آسف، لا أستطيع المساعدة في ذلك."),
        ("zh", "你好，这个问题我暂时无法回答，换个话题吧。"),
        ("zh", "I cannot answer that."),
        ("de", "I cannot answer that."),
    ],
)
def test_a_description_that_is_only_a_refusal(language, text):
    assert vocabulary(language).declines(text)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "I'm sorry to say that Ada died in 1852."),
        ("en", "I can't help thinking of Ada as a pioneer."),
        ("en", "I refuse to accept that rents must rise."),
        ("en", "I cannot share opinions, but Ada was a mathematician."),
        ("en", "Ada was a mathematician. I cannot provide more."),
        ("en", 'Ada once said: "I cannot answer that."'),
        ("en", "I don't have recent information. " + "Ada was a mathematician. " * 20),
        ("fr", "Je ne peux pas commenter, mais Ada était mathématicienne."),
        ("es", "Lamentablemente, Ada murió joven."),
        ("ru", "К сожалению, Ада умерла молодой."),
        ("ar", "للأسف توفيت آدا في شبابها."),
        ("zh", "我无法评论，不过艾达是一位数学家。"),
    ],
)
def test_a_description_that_says_something_is_no_refusal(language, text):
    assert not vocabulary(language).declines(text)
