"""Starting `kinpose serve` for a benchmark."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx


@contextmanager
def serving(folder):
    """Yield a client of a fresh server, and the server's folder in /proc."""
    line = [sys.executable, "-m", "kinpose", "serve", folder, "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=re.search(r"http://\S+/", server.stdout.readline())[0], timeout=600) as client:
                yield client, Path(f"/proc/{server.pid}")
        finally:
            server.terminate()
