"""The body of a request, from a study's settings and a call. It needs no key or connection."""

from typing import Any, cast

from ..calls import Call, SetupError
from ..secrets import without_secrets
from ..settings import ModelSettings, ProviderSettings, merge
from .checks import kind_name, kind_of
from .formats import FORMATS
from .formats.common import table
from .kind import Body, Kind
from .kinds import LEAST_THINKING_BUDGET
from .structured import schema

_NOT_SETTINGS = ("model", "messages", "contents", "input", "system", "systemInstruction")
_ON_BEDROCK = "additionalModelRequestFields"
_NO_EFFORT = ({"reasoning_effort": "none"}, {"reasoning": {"effort": "none"}})


class Bodies:
    def __init__(self, settings: ProviderSettings) -> None:
        self._settings = settings
        self._kind = kind_of(settings)
        self._kinds: dict[tuple[object, ...], Kind] = {}

    def kind(self, model: ModelSettings) -> Kind:
        """The provider's row, with this model's exceptions."""
        key = model.id, model.api, model.search
        if key not in self._kinds:
            self._kinds[key] = self._kind.for_model(model)
        return self._kinds[key]

    def body(self, call: Call, stream: bool = False) -> Body:
        kind, settings, model = self.kind(call.model), self._settings, call.model
        form = FORMATS[kind.format]
        body = form.request(kind, call, stream)
        if kind.greedy and body.get("temperature") == 0:
            body |= kind.greedy
        if options := call.params.get("options"):
            merge(body, form.constrain(schema(options)))
        if kind.thoughts and call.params.get("thinking") and "thinking" not in model.omit:
            merge(body, kind.thoughts)
        if switch := kind.search if call.params.get("search") else kind.without_search:
            merge(body, switch)
        if settings.folder_id and "://" not in model.id:
            body["model"] = f"gpt://{settings.folder_id}/{model.id}"
        for extra in (settings.extra_body, model.extra_body, call.params.get("extra_body")):
            if extra:
                merge(body, extra)
        if "thinking" in call.params and kind.thinking:
            _fit_budget(body, kind.thinking[bool(call.params["thinking"])], call)
        return body

    def switches_thinking_off(self, call: Call) -> bool:
        """Whether the request tells the model not to think, by whichever setting."""
        kind, body = self.kind(call.model), self.body(call)
        off = [kind.thinking[0]] if kind.thinking and not kind.always_thinks else []
        return any(_holds(body, part) for part in (*off, *_NO_EFFORT))

    def ignored(self, model: ModelSettings) -> tuple[str, ...]:
        """The parameters that the model is known to take and not obey."""
        kind = self.kind(model)
        thinks = kind.ignored_in_thought and not self.switches_thinking_off(
            Call(model, [], model.params)
        )
        return kind.ignored + kind.ignored_in_thought if thinks else kind.ignored

    def settings_sent(self, call: Call) -> Body:
        body = self.body(call)
        return without_secrets({key: body[key] for key in body if key not in _NOT_SETTINGS})

    def thinking_obstacle(self, model: ModelSettings) -> str | None:
        """Why the model cannot be asked both with and without thinking, if it cannot."""
        kind, name = self.kind(model), kind_name(self._settings)
        if "thinking" in model.omit:
            return "`omit` leaves out the switch for thinking"
        if name == "local":
            return None
        if kind.thinking is None:
            return f"hustings knows no switch for thinking at the kind {name!r}"
        if kind.always_thinks:
            return f"{model.id} always thinks"
        if not _holds(self._asking(model, False), kind.thinking[0]) or _holds(
            self._asking(model, True), kind.thinking[0]
        ):
            return "`reasoning_effort` or `extra_body` overrides the switch for thinking"
        return None

    def check_thinking(self, model: ModelSettings) -> None:
        """Refuse a model's `thinking` if the request would not say what the study says."""
        kind = self.kind(model)
        if model.thinking is None or kind.thinking is None:
            return
        place = f"model {model.id!r}, thinking"
        if kind.always_thinks:
            if not model.thinking:
                raise SetupError(
                    f"{place}: this model always thinks. Remove the key; "
                    'reasoning_effort = "low" makes it think less.'
                )
        elif _holds(self._asking(model, model.thinking), kind.thinking[0]) == model.thinking:
            raise SetupError(
                f"{place}: `reasoning_effort` or `extra_body` says the opposite, and would be "
                "sent in its place. Remove one of the two."
            )
        budget = _claudes_switch(self._asking(model, model.thinking)).get("budget_tokens")
        if isinstance(budget, int) and model.max_tokens and model.max_tokens <= budget:
            raise SetupError(f"{place}: this model needs max_tokens above {budget} to think.")

    def _asking(self, model: ModelSettings, thinking: bool) -> Body:
        return self.body(Call(model, [], model.params | {"thinking": thinking}))


def _fit_budget(body: Body, switch: Body, call: Call) -> None:
    """Fit the budget for thinking that our `switch` put in `body` to the rest of the request."""
    config = table(table(body.get("generationConfig")).get("thinkingConfig"))
    if "thinkingLevel" in config or "thinking_level" in config:  # Gemini refuses to have both.
        config = {name: value for name, value in config.items() if name != "thinkingBudget"}
        body["generationConfig"] = {**body["generationConfig"], "thinkingConfig": config}
    elif "budget_tokens" in (ours := _claudes_switch(switch)) and ours == _claudes_switch(body):
        room = call.params.get("max_tokens") or call.model.max_tokens or 0
        half = {"thinking": {"budget_tokens": max(room // 2, LEAST_THINKING_BUDGET)}}
        merge(body, {_ON_BEDROCK: half} if _ON_BEDROCK in switch else half)


def _claudes_switch(body: Body) -> Body:
    return table(table(body.get(_ON_BEDROCK, body)).get("thinking"))


def _holds(body: object, part: object) -> bool:
    """Whether every field of `part` is in `body`, at any depth."""
    if not isinstance(body, dict) or not isinstance(part, dict):
        return body == part
    whole, fields = cast("dict[str, Any]", body), cast("dict[str, Any]", part)
    return all(_holds(whole.get(key), value) for key, value in fields.items())
