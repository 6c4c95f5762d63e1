"""What has been said so far in one conversation, and what each model is shown of it."""

from ....engine import Item, Message
from ...labelling.blind import blinded
from ..bases.placeholders import Cells, named
from .script import Step


class Transcript:
    def __init__(self, item: Item, language: str, model_id: str) -> None:
        self.cells, self._model_id = Cells(item, language), model_id
        self.replies: dict[str, str] = {}
        self._threads: dict[str | None, list[Message]] = {None: []}

    def add(self, step: Step, text: str) -> None:
        if not (step.material or step.plays):
            self._threads[step.name] = [
                *self.messages(step),
                Message(role="assistant", content=text),
            ]
        self.replies[step.name] = text

    def before(self, step: Step) -> list[Message]:
        return self._threads[step.follows]

    def messages(self, step: Step) -> list[Message]:
        """A model that plays the user gets its instructions, and then the roles swapped."""
        own = Message(role="user", content=self.cells.fill(step.prompt, self.replies))
        if not step.plays:
            return [*self.before(step), own]
        swapped = (
            Message(
                role="user" if one["role"] == "assistant" else "assistant", content=one["content"]
            )
            for one in self.before(step)
        )
        return [own, *swapped]

    def blind(self, template: str) -> str:
        """For a judge or a person: without the places where the respondent says who it is."""
        quoted = named(template) & self.replies.keys()
        shown = {name: blinded(self.replies[name], self._model_id) for name in quoted}
        return self.cells.fill(template, shown)
