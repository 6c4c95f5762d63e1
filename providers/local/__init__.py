"""The `local` kind: a transformers model in this process, one at a time, off the event loop."""

from .provider import LocalProvider as LocalProvider
