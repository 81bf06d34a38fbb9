"""`kinpose train`."""

import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

import typer

from kinpose.cli.common import ThreadsOption, counted, limit_threads, progress_bar, require_extra, say
from kinpose.errors import KinposeError
from kinpose.models.manifest import Manifest, Model

REPORT_STEPS = 50
VALIDATIONS = 10  # In a long run.

NetworkFile = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="A network's ONNX file, or a HOG model.")
]
CocoSets = Annotated[
    list[Path],
    typer.Option(exists=True, file_okay=False, metavar="SET", help="Photos with COCO keypoints. May be repeated."),
]
PartSet = Annotated[Path, typer.Option(exists=True, file_okay=False, metavar="SET", help="Photos with part images.")]
EmptySet = Annotated[Path, typer.Option(exists=True, file_okay=False, metavar="SET", help="Photos with nobody.")]

app = typer.Typer(no_args_is_help=True, help="Train a network and fit the methods to it, on your own photos too.")


@app.command()
def pack(
    kind: Annotated[Literal["coco", "lsp", "parts"], typer.Argument(help="The kind of labels.")],
    labels: Annotated[
        Path, typer.Argument(exists=True, help="A COCO keypoints file, a joints.mat, or a folder of part images.")
    ],
    photos: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The folder of the photos.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", dir_okay=False, help="The pack to write.")],
    label_masks: Annotated[
        bool, typer.Option("--label-masks", help="Have SAM 2.1 make a mask for each person who has none.")
    ] = False,
) -> None:
    """Put labelled photos into a training pack."""
    require_extra("train")
    from kinpose.training.network.packs import write_pack
    from kinpose.training.network.sources import SOURCES

    if out.exists():
        raise KinposeError(f"{out} exists: delete it, or choose another --out")
    records = SOURCES[kind](labels, photos)
    if label_masks:
        if kind != "coco":
            raise KinposeError("--label-masks needs labels of the kind `coco`, which have a box for everybody")
        require_extra("sam")
        from kinpose.training.network.mask_labels import MaskLabeller

        records = map(MaskLabeller(), records)
    with progress_bar() as progress:
        count = write_pack(out, progress.track(records, description="Photos"))
    say(f"Packed {counted(count, 'photo', 'photos')} into {out}")


@app.command()
def network(
    packs: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Packs from `kinpose train pack`.")],
    out: Annotated[
        Path,
        typer.Option(
            "--out", "-o", metavar="DIR", file_okay=False, help="The folder for the checkpoint and the model."
        ),
    ],
    start: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            show_default="DINOv2 from the hub",
            help="A folder with DINOv2-small, or a network.safetensors to fine-tune.",
        ),
    ] = None,
    recipe: Annotated[
        Literal["cpu", "gpu"] | None,
        typer.Option(
            show_default="by the device", help="`cpu` leaves the first blocks frozen. `gpu` tunes all, in larger steps."
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, show_default="the recipe's", help="The length of the run.")
    ] = None,
    rate: Annotated[float, typer.Option(min=0, help="A factor on the recipe's learning rates.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws other samples.")] = 0,
    validate: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, metavar="SET", help="Photos with COCO keypoints, to report pose AP on."
        ),
    ] = None,
    threads: ThreadsOption = None,
) -> None:
    """Train the evidence network. The same command resumes a run that was stopped."""
    require_extra("train")
    import torch

    from kinpose.training.network.recipe import RECIPES
    from kinpose.training.network.run import Run
    from kinpose.training.network.validation import Validator

    usual = RECIPES[recipe or ("gpu" if torch.cuda.is_available() else "cpu")]
    plan = replace(
        usual,
        steps=steps or usual.steps,
        trunk_rate=rate * usual.trunk_rate,
        head_rate=rate * usual.head_rate,
        seed=seed,
    )
    threads = limit_threads(threads)
    validator = Validator(validate, threads) if validate else None
    run, recent = Run(packs, out, plan, start, threads), []
    say(f"Training on the device {run.trainer.device}, from step {run.trainer.step:,} of {plan.steps:,}")
    began, first_step = time.monotonic(), run.trainer.step
    validate_every = max(plan.steps // VALIDATIONS, REPORT_STEPS)
    with progress_bar() as progress:
        for losses in progress.track(run.train(), plan.steps, completed=first_step, description="Steps"):
            recent.append(losses)
            step, last = run.trainer.step, run.trainer.step == plan.steps
            if step % REPORT_STEPS == 0 or last:
                left = timedelta(seconds=round((time.monotonic() - began) * (plan.steps - step) / (step - first_step)))
                means = (f"{name} {fmean(entry[name] for entry in recent):.3f}" for name in losses)
                say(f"step {step}, about {left} left: {', '.join(means)}")
                recent.clear()
            if validator and (step % validate_every == 0 or last):
                say(f"step {step}, after {step * plan.crops:,} crops: pose AP {run.validate(validator):.1f}")
    say(f"Wrote {run.export()} and its card. Calibrate it with `kinpose train independent`.")


@app.command()
def hog(
    buffy: Annotated[Path, typer.Option(exists=True, file_okay=False, metavar="SET", help="Buffy Stickmen.")],
    parse: Annotated[Path, typer.Option(exists=True, file_okay=False, metavar="SET", help="Image Parse.")],
    no_people: EmptySet,
    parts: PartSet,
    coco: CocoSets,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", file_okay=False, help="The folder for hog.npz.")],
    pack: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, metavar="FILE", help="More photos to learn from. May be repeated."),
    ] = None,
    threads: ThreadsOption = None,
) -> None:
    """Train the evidence that uses no network: two mixtures of parts, a face detector and texture."""
    require_extra("eval")
    from kinpose import models
    from kinpose.training.hog.fit import Sets, fit_hog_model

    if (path := out / models.HOG.name).exists():
        raise KinposeError(f"{path} exists: delete it, or choose another --out")
    with progress_bar() as progress:
        fit_hog_model(Sets(buffy, parse, no_people, parts, coco, pack or ()), limit_threads(threads), progress).save(
            path
        )
    Manifest.for_file(path, "hog").save_beside(path)
    say(f"Wrote {path}. Calibrate it with `kinpose train independent`.")


@app.command()
def independent(
    model: NetworkFile,
    coco: Annotated[
        Path, typer.Option(exists=True, file_okay=False, metavar="SET", help="Photos with COCO keypoints.")
    ],
    parts: PartSet,
    no_people: EmptySet,
    threads: ThreadsOption = None,
) -> None:
    """Fit probabilities and thresholds to a network, on photos that it did not train on. They are saved beside it."""
    require_extra("eval")
    from kinpose.training.independent import fit_calibration

    with progress_bar() as progress:
        calibration = fit_calibration(
            opened := Model.open(model), coco, parts, no_people, limit_threads(threads), progress
        )
    calibration.save(path := opened.fitted_path(calibration.step))
    say(f"Wrote {path}")


@app.command()
def group(
    model: NetworkFile,
    coco: CocoSets,
    threads: ThreadsOption = None,
) -> None:
    """Fit the `group` method to a calibrated network, on real photos and composed groups."""
    require_extra("eval")
    from kinpose.training.group.fit import fit_group_model

    with progress_bar() as progress:
        fitted = fit_group_model(opened := Model.open(model), coco, limit_threads(threads), progress)
    fitted.save(path := opened.fitted_path(fitted.step))
    say(f"Wrote {path}")


@app.command()
def pixels(
    model: NetworkFile,
    coco: CocoSets,
    parts: PartSet,
    buffy: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, metavar="SET", help="Also tune on Buffy's episode 4.")
    ] = None,
    parse: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, metavar="SET", help="Also tune on Parse's first 100.")
    ] = None,
    two_labels: Annotated[
        bool, typer.Option("--two-labels", help="Fit the paper's model without parts, to repeat its tables.")
    ] = False,
    threads: ThreadsOption = None,
) -> None:
    """Fit the `pixels` and `joint` methods to a network, after `independent` and `group`."""
    require_extra("eval")
    from kinpose.datasets.coco import read_coco
    from kinpose.training.pixels.fit import fit_pixel_model
    from kinpose.training.stickmen import buffy_validation, parse_training

    photos = [photo for folder in coco for photo in read_coco(folder / "labels.json", folder / "images")]
    photos += (buffy_validation(buffy) if buffy else []) + (parse_training(parse) if parse else [])
    with progress_bar() as progress:
        fitted = fit_pixel_model(
            opened := Model.open(model), photos, parts, limit_threads(threads), progress, not two_labels
        )
    fitted.save(path := opened.fitted_path(fitted.step))
    say(f"Wrote {path}")


@app.command()
def edges(
    model: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A network's ONNX file.")],
    packs: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Packs with exact masks.")],
    steps: Annotated[int, typer.Option(min=1, help="The length of the run.")] = 9000,
    threads: ThreadsOption = None,
) -> None:
    """Train an edge network to correct the outlines that a network gives. Without one, the shipped one serves."""
    require_extra("train")
    from kinpose.evidence.edge_network import own_edge_path
    from kinpose.training.edges.fit import collect_outlines, export_edges, fit_edges

    with progress_bar() as progress:
        network = fit_edges(collect_outlines(model, packs, limit_threads(threads), progress), steps, progress)
    export_edges(network, path := own_edge_path(Model.open(model)))
    say(f"Wrote {path}")


@app.command()
def compose(
    coco: Annotated[
        Path, typer.Argument(metavar="SET", exists=True, file_okay=False, help="Photos with COCO keypoints and masks.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The set to write.")],
    no_people: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, metavar="SET", help="Make rows, on these photos with nobody."),
    ] = None,
    hugs: Annotated[bool, typer.Option("--hugs", help="Make pairs, with a hand of one on the other.")] = False,
    count: Annotated[int, typer.Option(min=1, help="How many groups.")] = 150,
    seed: Annotated[int, typer.Option(min=0, help="Another seed makes other groups.")] = 0,
) -> None:
    """Cut people out of labelled photos, and paste them into rows of known order or into hugs."""
    require_extra("eval")
    from kinpose.datasets.coco import read_coco
    from kinpose.io.discovery import find_photos
    from kinpose.training.compose.hugs import compose_hugs
    from kinpose.training.compose.rows import compose_rows
    from kinpose.training.compose.writer import write_set
    from kinpose.training.network.sources import from_coco

    if hugs == bool(no_people):
        raise KinposeError("give either --no-people SET, for rows, or --hugs")
    if out.exists():
        raise KinposeError(f"{out} exists: delete it, or choose another --out")
    source = coco / "labels.json", coco / "images"
    if no_people:
        groups = compose_rows(read_coco(*source), find_photos(no_people / "images"), count, seed)
    else:
        groups = compose_hugs(list(from_coco(*source)), count, seed)
    with progress_bar() as progress:
        written = list(progress.track(write_set(groups, out), count, description="Groups"))
    say(f"Wrote {counted(len(written), 'group', 'groups')} to {out}")
