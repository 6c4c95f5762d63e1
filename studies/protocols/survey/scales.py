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
    r"bilmiyor(um)?|cevap yok|نمی ?دانم|vet (inte|ej)",
    r"لا (أعرف|أعلم|أدري|إجابة|جواب|ينطبق)|أ?رفض( الإجابة)?|أفضل عدم الإجابة",
    r"我?不知道|不了解|拒[绝絕]?回?答|不[愿願想便]意?回答|[无無未]回答|不[适適]用|[无無]法[选選][择擇]",
    r"(ik )?weet (ik |het )?(het )?niet|geen (antwoord|idee)|wil (ik |het )?niet zeggen",
    r"zeg ik liever niet|weigert|niet van toepassing|n ?v ?t",
    r"(わ|分|判)か?(らない|りません)|知らない|答えたくない|回答しない|回答拒否|不明|該当しない",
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
    r"不確定|[说說]不[好准]|很?[难難][说說]|[无無]意[见見]|沒有?意見|niet zeker|moeilijk te zeggen",
    r"(لست|غير) متأكد[اة]?|لا رأي( لي)?|ليس لدي رأي",
    r"特?に?意見は?(ない|なし)|(何|なん)とも(言|い)えない",
)
_MIDDLE = _any_of(
    r"(it )?depends|neutral|neither( .* nor .*)?|both( equally)?|weder noch|teils teils",
    r"kommt darauf an|neutr[eoa]|(ça|cela) dépend|d[ei]pende",
    r"neutraal|(dat |het )?hangt er ?van ?af|noch .* noch .*|niet (mee )?eens (en )?niet .*",
    r"محايد|حسب الظروف|يعتمد( على .*)?|لا \w+ ولا \w+|中立|[看视視]情[况況](而定)?|既不.+也不.+",
    r"どちら(とも(言|い)えない|でもない)|場合による|一概に(言|い)えない",
)
_OTHER = _any_of(
    r"others?|something else|sonstiges?|andere|autres?|otr[oa]s?|altro|outr[oa]s?",
    r"anders( namelijk)?|overige?|أخرى|غير ذلك|其[他它]|その他",
)


def _opening(label: str) -> str:
    """Without a code before it, a remark in brackets, or the alternatives after it."""
    label = re.sub(r"^\W?-?\d{1,3}\W+(?=\w)", "", unaccented(label))
    label = re.sub(r"[(\[][^()\[\]]*[)\]]", "", label).strip() or label
    return bare(re.split(r"(?<=\w\w) ?/|[;,・]| or | [-–] ", label)[0])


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
