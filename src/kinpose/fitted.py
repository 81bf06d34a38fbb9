"""Files of numbers that were fitted to one network: a dataclass of floats, arrays and dataclasses, as JSON."""

import json
import re
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, get_type_hints

import numpy as np

from kinpose import models
from kinpose.errors import ModelError
from kinpose.files import write_text
from kinpose.grid import Floats


@dataclass(frozen=True)
class Fitted:
    method: ClassVar[str]  # `kinpose train METHOD` writes the file.

    network_sha256: str

    @classmethod
    def path_for(cls, network: Path) -> Path:
        return network.with_suffix(f".{cls.method}.json")

    @classmethod
    def of(cls, network: Path, sha256: str) -> Self:
        """The model's own numbers. One that has none yet borrows those of the shipped model of its kind."""
        path = cls.path_for(network)
        if not path.exists():
            return cls.load(cls.path_for(models.HOG if network.suffix == models.HOG.suffix else models.NETWORK))
        if (own := cls.load(path)).network_sha256 != sha256:
            raise ModelError(f"{path} was fitted to another network: delete it, or run `kinpose train {cls.method}`")
        return own

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            loaded: Self = built(cls, json.loads(path.read_bytes()))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{path} is not a file that `kinpose train {cls.method}` made: {error!r}") from error
        return loaded

    def text(self, indent: int | None = None) -> str:
        return json.dumps(asdict(self), indent=indent, default=lambda array: array.round(4).tolist())

    def save(self, path: Path) -> None:
        write_text(path, re.sub(r"\[[^][]*]", lambda row: "".join(row[0].split()), self.text(indent=1)) + "\n")


def built(kind: Any, saved: Any) -> Any:
    """Nested dictionaries -> nested dataclasses."""
    if isinstance(kind, type) and is_dataclass(kind):
        kinds = get_type_hints(kind)
        return kind(**{name: built(kinds[name], value) for name, value in dict(saved).items()})
    return np.array(saved, float) if kind == Floats and isinstance(saved, list) else saved
