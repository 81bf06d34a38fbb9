"""`kinpose serve`."""

import gc
import socket
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from kinpose.cli.common import (
    DeviceOption,
    JointsOption,
    MasksOption,
    ModelOption,
    PresetOption,
    SkeletonOption,
    ThreadsOption,
    announce_compiling,
    limit_threads,
    require_extra,
    say,
)
from kinpose.core.options import DEFAULT_METHOD, DEFAULT_PRESET, PIXEL_METHODS, Method
from kinpose.errors import KinposeError


def serve(
    results: Annotated[
        Path, typer.Argument(file_okay=False, help="A folder that `kinpose run` wrote, or a new one.")
    ] = Path("results"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8765,
    host: Annotated[
        str, typer.Option(help="Anybody who reaches this address can see and change the results.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
    preset: PresetOption = DEFAULT_PRESET,
    joints: JointsOption = None,
    skeleton: SkeletonOption = None,
    masks: MasksOption = None,
    model: ModelOption = None,
    device: DeviceOption = "cpu",
    threads: ThreadsOption = None,
) -> None:
    """Look at results and correct them in the browser. Photos can be dropped on the page."""
    require_extra("web")
    import uvicorn
    from PIL import Image

    from kinpose.estimator import Estimator
    from kinpose.web.app import create_app

    def estimator_for(method: Method) -> Estimator:
        return Estimator(
            method,
            preset=preset,
            model=model,
            joints=joints,
            skeleton=skeleton,
            masks=masks if method in PIXEL_METHODS else None,
            device=device,
            threads=limit_threads(threads),
        )

    app = create_app(results, estimator_for, host)
    app.state.server.catalogue.scan()
    app.state.server.service.estimator(DEFAULT_METHOD)  # A wrong model fails now.
    announce_compiling()
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise KinposeError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    say(f"Serving {results} at {address} until Ctrl-C")
    if browser and sys.stdout.isatty():
        webbrowser.open(address)
    sys.setswitchinterval(0.0005)  # A save takes the GIL many times, and each time waits this long for a busy thread.
    gc.freeze()  # So that no collection holds up a save to walk through all the modules.
    # The system gets freed blocks of this size back, where smaller ones would stay with each thread.
    Image.core.set_block_size(64 << 20)  # type: ignore[attr-defined]
    uvicorn.Server(uvicorn.Config(app, log_level="warning", proxy_headers=False)).run([listener])
