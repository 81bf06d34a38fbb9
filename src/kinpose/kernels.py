"""How inner loops are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cached on disk, and free of the GIL so that our threads run it. numba's own pool aborts on concurrent calls."""
    return cast(Callable[Arguments, Result], njit(cache=True, nogil=True)(function))
