"""How many threads the linear algebra may use."""

from contextlib import AbstractContextManager

from threadpoolctl import threadpool_limits  # pyright: ignore[reportMissingTypeStubs]


def one_thread() -> AbstractContextManager[object]:
    """For matrices this small, more threads only wait on one another, at length on a busy node."""
    return threadpool_limits(1, "blas")
