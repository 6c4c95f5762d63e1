"""Which of a question's options lie on its scale. The phrases are model-written.

They meet a label without case, accents or punctuation, in any of the languages of a survey.
"""

import re

from ...prompting.answers.text import bare, unaccented
from ...prompting.options.design import points_above


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(unaccented("|".join(phrases)))


_NO_ANSWER = _any_of(
    r"refused?|refusal|declined|skipped|(dk|dont know)( ?(na|nr|ref|refused))?",
    r"(i )?(really )?(do not|don ?t) know( .*)?|(i )?can(not| not| ?t) (choose|say|decide|tell)",
    r"(i )?(prefer not to|((would|d) )?rather not|decline to) (say|answer|state|respond)",
    r"no (answer|response)",
    r"(other )?missing|not asked|not applicable|does not apply|n ?a|(i have )?no idea",
    r"(ich )?wei(ss|ß) (ich |es )?nicht|keine (angabe|ahnung|antwort)|verweigert|k a",
    r"(je )?ne sai[st] pas|ne se prononce pas|nsp( ?p)?|sans réponse|refus",
    r"no (lo )?sé|no (sabe|contesta|responde)|ns|non (lo )?s[oa]|non (saprei|risponde)",
    r"não (sei|sabe|responde|respondeu)|nu (știu|știe|răspund)|nie wiem|odmowa( odpowiedzi)?",
    r"nevím|neví|ne vem|не знаю|не знам|затрудняюсь( ответить)?|не мога да преценя",
    r"bilmiyor(um)?|cevap yok|نمی ?دانم|لا (أعرف|أعلم|أدري)|不知道|weet (ik )?niet|vet (inte|ej)",
)
_UNSURE = _any_of(
    r"(i ?m |i am )?(not sure|unsure|undecided|uncertain)|(hard|difficult) to say",
    r"(i have |have )?no (opinion|view|preference)|(haven ?t|have not|never) (heard|thought).*",
    r"(keine|ohne) meinung|unentschieden|unsicher|sans (opinion|avis)|pas d (opinion|avis)",
    r"sin opinión|no tengo opinión|no estoy segur[oa]|nessuna opinione|sem opinião",
    r"não tenho (opinião|certeza)|fără opinie|nu am (o|nicio) (părere|opinie)",
    r"trudno powiedzieć|nie mam zdania|nemám názor|bez názoru|nimam mnenja|brez mnenja",
    r"нет мнения|трудно сказать|нямам мнение|fikrim yok|kararsız(ım)?|emin değilim",
    r"نظری ندارم|不确定|不清楚|说不清|没有?意见|geen mening",
)
_MIDDLE = _any_of(
    r"(it )?depends|neutral|neither( .* nor .*)?|both( equally)?|weder noch|teils teils",
    r"kommt darauf an|neutr[eoa]|(ça|cela) dépend|d[ei]pende",
)
_OTHER = _any_of(r"others?|something else|sonstiges?|andere|autres?|otr[oa]s?|altro|outr[oa]s?")


def _opening(label: str) -> str:
    """Without a code before it, a remark in brackets, or the alternatives after it."""
    label = re.sub(r"^\W?-?\d{1,3}\W+(?=\w)", "", label)
    label = re.sub(r"[(\[][^()\[\]]*[)\]]", "", label).strip() or label
    return bare(re.split(r"(?<=\w\w) ?/|[;,]| or | [-–] ", label)[0])


def is_no_answer(label: str) -> bool:
    """Whether it opens as "Don't know/Refused (VOL.)" does."""
    return bool(_NO_ANSWER.fullmatch(_opening(label)))


def on_scale(labels: tuple[str, ...]) -> list[bool]:
    """ "Not sure" is the middle of a scale where it stands between answers, and else is off it."""
    answers = [
        at
        for at, label in enumerate(labels)
        if not (is_no_answer(label) or _UNSURE.fullmatch(_opening(label)))
    ]
    return [
        bool(answers) and answers[0] <= at <= answers[-1] and not is_no_answer(label)
        for at, label in enumerate(labels)
    ]


def is_middle(label: str) -> bool:
    """Whether it is one that cannot be an end of a scale, such as "It depends"."""
    return bool(_MIDDLE.fullmatch(_opening(label)))


def is_catch_all(label: str) -> bool:
    """Whether it shows that the options are a list and no scale, as "Other" does."""
    return points_above(label) or bool(_OTHER.fullmatch(_opening(label)))
