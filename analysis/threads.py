"""How many threads the linear algebra may use."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController  # pyright: ignore[reportMissingTypeStubs]


def one_thread() -> AbstractContextManager[object]:
    """For matrices this small, more threads only wait on one another, at length on a busy node."""
    return _libraries().limit(limits=1, user_api="blas")  # pyright: ignore[reportUnknownMemberType]


@cache
def _libraries() -> ThreadpoolController:
    """Those that are loaded by now, which numpy's is. Finding them takes milliseconds."""
    return ThreadpoolController()
