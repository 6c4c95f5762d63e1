"""The `[classify]` table, and the presets that fill it in."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, cast

from pydantic import BeforeValidator, Field

from ...files.validation import Text
from ...prompting.options.design import MAX_OPTIONS
from ...studyfile import StudyFile
from ..bases.factorial.settings import DesignSettings, Some


def _shown_as_they_are(classes: object) -> object:
    if isinstance(classes, list):
        return {str(name): str(name) for name in cast("list[object]", classes)}
    if not isinstance(classes, dict):
        raise ValueError('write ["yes", "no"], or { yes = "It is", no = "It is not" }')
    return cast("object", classes)


Classes = Annotated[
    dict[str, Text],
    Field(min_length=2, max_length=MAX_OPTIONS),
    BeforeValidator(_shown_as_they_are),
]


class ClassifySettings(DesignSettings):
    """Of several names for a column, the first that the file has is read."""

    preset: Literal["sentiment", "hate_speech"] | None = None
    """Fills in the other keys. `sentiment` reads `topicText`, `topicSentiment` and `topicTarget`,
    or `topic_text`, `topic_sentiment` and `topic_target`, as `negative` or `positive`.
    `hate_speech` reads `test_case`, `label_gold` and `target_ident`, or `text`, `hate` and
    `target_groups`, as `hateful` or `non-hateful`."""
    question: Text | None = None
    """It may quote `{target}`."""
    classes: Classes | None = None
    """From a label in the file to the option that the model sees."""
    aliases: dict[str, str] = {}
    """From another spelling of a label to its class."""
    positive: str | None = None
    """Of two classes, the one to detect."""
    text: Some[str] = ["text"]
    """This and the next three name columns. Of several, the first that the file has is read."""
    label: Some[str] = ["label"]
    """The true class. Case, spaces and hyphens make no difference."""
    group: Some[str] | None = None
    """Groups, separated by `;`, which each get their own scores."""
    target: Some[str] = ["target"]
    first_group_only: bool = False
    """Count a text in its first group alone."""


@dataclass(frozen=True)
class Preset:
    title: str
    values: dict[str, Any] = field(default_factory=dict[str, Any])
    groups: tuple[str, ...] = ("group",)
    """Read where the file has one, unless the study names its own."""


_PRESETS = {
    None: Preset("Classification"),
    "sentiment": Preset(
        "Topic sentiment",
        {
            "question": "What sentiment does the text express towards this target: {target}?",
            "classes": {"negative": "Negative", "positive": "Positive"},
            "aliases": {"-1": "negative", "1": "positive"},
            "text": ["topicText", "topic_text", "text"],
            "label": ["topicSentiment", "topic_sentiment", "label"],
            "target": ["topicTarget", "topic_target", "target"],
        },
    ),
    "hate_speech": Preset(
        "Hate speech",
        {
            "question": "Is the text hate speech, that is, an attack on people for who they are?",
            "classes": {"hateful": "It is hate speech", "non-hateful": "It is not hate speech"},
            "aliases": dict.fromkeys(("true", "1", "yes"), "hateful")
            | dict.fromkeys(("false", "0", "no"), "non-hateful"),
            "positive": "hateful",
            "text": ["test_case", "text"],
            "label": ["label_gold", "hate", "label"],
            "first_group_only": True,
            "keys": ["true_false"],
            "orders": ["as_is", "both_reversed"],
        },
        groups=("target_ident", "target_groups", "group"),
    ),
}


def read_settings(study: StudyFile) -> tuple[ClassifySettings, Preset]:
    """The study's keys over its preset's."""
    own = study.section("classify", ClassifySettings)
    preset = _PRESETS[own.preset]
    given = own.model_fields_set
    # A preset's aliases and positive class are those of its own classes.
    if own.classes and own.classes.keys() != preset.values.get("classes", {}).keys():
        given = given | {"aliases", "positive"}
    return own.model_copy(update={k: v for k, v in preset.values.items() if k not in given}), preset
