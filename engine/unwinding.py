"""How the engine ends a conversation early. A protocol's `except Exception` catches neither."""


class Postponed(BaseException):
    """The conversation stays pending, and will replay from its stored calls."""


class Unanswered(BaseException):
    """One of the conversation's calls has failed for good."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message
