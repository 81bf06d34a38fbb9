"""`kinpose evaluate`."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Annotated, Literal, cast

import typer

from kinpose._utils.parallel import parallel_map
from kinpose.cli.common import (
    EvidenceOption,
    MasksOption,
    PresetOption,
    ThreadsOption,
    counted,
    limit_threads,
    output,
    printable,
    progress_bar,
    require_extra,
    say,
)
from kinpose.core.options import DEFAULT_METHOD, DEFAULT_PRESET, Method
from kinpose.errors import KinposeError
from kinpose.scene import Scene

Kind = Literal["coco", "groups", "pascal", "buffy", "parse", "no-people"]


def evaluate(
    kind: Annotated[Kind, typer.Argument(help="The kind of labels.")],
    folder: Annotated[
        Path,
        typer.Argument(metavar="SET", exists=True, file_okay=False, help="A folder with `images` and their labels."),
    ],
    method: Annotated[list[str] | None, typer.Option(help="A method to run. Repeat it to compare several.")] = None,
    evidence: EvidenceOption = "network",
    preset: PresetOption = DEFAULT_PRESET,
    masks: MasksOption = None,
    model: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A model to run. Repeat it to compare several.")
    ] = None,
    results: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", exists=True, file_okay=False, help="What `kinpose run SET/images` wrote. May be repeated."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", file_okay=False, help="A folder for KIND.json and KIND.png."),
    ] = None,
    threads: ThreadsOption = None,
) -> None:
    """Measure methods, networks or saved results against labels, side by side."""
    require_extra("eval")
    from kinpose.estimator import Estimator
    from kinpose.evaluation.comparison import BENCHMARKS, compare, measure_all
    from kinpose.evaluation.report import table, write_report

    benchmark, workers = BENCHMARKS[kind](folder), limit_threads(threads)
    if not benchmark.photos:
        raise KinposeError(f"{folder} has no photo to measure")
    sources = {str(saved): _saved_scenes(saved, benchmark.images) for saved in results or []}
    if method or model or not results:
        networks: list[Path | None] = [*model] if model else [None]
        for name, network in product(method or [DEFAULT_METHOD], networks):
            estimator = Estimator(cast(Method, name), evidence, preset=preset, masks=masks, model=network, threads=1)
            sources[f"{name}, {network}" if network else name] = estimator.estimate
    measured = {}
    with progress_bar() as progress:
        for name, source in sources.items():
            scenes = parallel_map(source, benchmark.photos, workers)
            title = printable(name)
            measured[title] = measure_all(benchmark, progress.track(scenes, len(benchmark.photos), description=title))
    columns = compare(benchmark, measured)
    say(" ".join([f"Measured {counted(len(benchmark.photos), 'photo', 'photos')}.", *benchmark.notes]))
    output.print(table(columns))
    if out:
        say(f"Wrote {' and '.join(map(str, write_report(out / kind, benchmark, columns)))}")


def _saved_scenes(results: Path, images: Path) -> Callable[[Path], Scene]:
    return lambda photo: Scene.load(results / photo.relative_to(images))
