"""Readers of labelled photos, for training and for evaluation."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinpose.errors import LabelError


def plain_name(name: str) -> str:
    """`Left Wrist` and `left-wrist` -> `left_wrist`."""
    return name.strip().lower().replace(" ", "_").replace("-", "_")


@contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Turn whatever goes wrong in parsing `path` into a message that says what it should have been."""
    try:
        yield
    except OSError as error:
        raise LabelError(f"{error.filename or path}: {error.strerror or error}") from error
    except KeyError as error:
        raise LabelError(f"{path} is not {expected}: it lacks {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError, NotImplementedError, OverflowError) as error:
        raise LabelError(f"{path} is not {expected}: {error}") from error
