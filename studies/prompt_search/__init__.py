"""A greedy search for the prompts that most often get a valid answer."""

from .protocol import PromptSearch

__all__ = ["PROTOCOL", "PromptSearch"]

PROTOCOL = PromptSearch
