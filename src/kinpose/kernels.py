"""How inner loops are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit
from numba.core import event

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cached on disk, and free of the GIL so that our threads run it. numba's own pool aborts on concurrent calls."""
    return cast(Callable[Arguments, Result], njit(cache=True, nogil=True)(function))


def summing_kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A kernel that may add in any order, which lets long sums use vector instructions."""
    return cast(Callable[Arguments, Result], njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})(function))


def on_first_compile(announce: Callable[[], None]) -> None:
    """Call this once, if a kernel is not in the cache."""
    waiting = [announce]

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if waiting:
                waiting.pop()()

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Listener())  # type: ignore[no-untyped-call]
