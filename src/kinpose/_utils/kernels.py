"""Compiling inner loops with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

from numba import njit
from numba.core import event

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function, cached on disk and free of the GIL.

    Our own threads run kernels, as numba's pool aborts on concurrent calls.
    """
    return _compiled(function, set())


def summing_kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Like `kernel`, but sums may be reordered, which lets them use vector instructions."""
    return _compiled(function, {"reassoc", "contract"})


def _compiled(function: Callable[Arguments, Result], fastmath: set[str]) -> Callable[Arguments, Result]:
    """Compile lazily. numba caches beside the source or, where that is read-only, in the user's cache folder."""
    # Python's error model would test each divisor for zero, which keeps a loop from using vector instructions.
    compiled = njit(nogil=True, fastmath=fastmath, error_model="numpy")(function)
    with suppress(RuntimeError):  # Neither can be written, as in a locked-down container: each start then compiles.
        compiled.enable_caching()
    return cast(Callable[Arguments, Result], compiled)


def on_first_compile(announce: Callable[[], None]) -> None:
    """Call `announce` once, when a kernel is first found missing from the cache."""
    waiting = [announce]

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if waiting:
                waiting.pop()()

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Listener())  # type: ignore[no-untyped-call]
