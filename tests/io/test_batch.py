"""Resuming, being stopped, running out of disk, and Ray."""

import signal
import subprocess
import sys
import time

import pytest
from faults import full_disk
from PIL import Image

from kinpose import Estimator, KinposeError, Scene
from kinpose.cli.common import progress_bar
from kinpose.cli.progress import report_progress
from kinpose.io.batch import choose_workers, run_jobs
from kinpose.io.discovery import find_jobs


@pytest.fixture
def photos(tmp_path, astronaut):
    (folder := tmp_path / "photos").mkdir()
    for index in range(6):
        astronaut.resize((150 + index, 150)).save(folder / f"{index}.jpg")
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def started(*arguments, until, **options):
    """A run that has written its first result."""
    line = [sys.executable, "-m", "kinpose", "run", *map(str, arguments), "--out", str(until)]
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    while not any(until.glob("*.json")):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.01)
    return process


def test_large_photos_share_the_cores_and_small_ones_take_one_each(photos, tmp_path):
    assert [choose_workers(find_jobs([photos], tmp_path), cores) for cores in (4, 16)] == [4, 6]
    Image.new("L", (6000, 4000)).save(photos / "0.jpg")
    assert choose_workers(find_jobs([photos], tmp_path), 4) == 2


def test_only_what_changed_is_redone(estimator, photos, tmp_path):
    def redone(estimator, **options):
        outcomes = run_jobs(estimator, find_jobs([photos], tmp_path / "out")[:3], **options)
        return [outcome.job.photo.stem for outcome in outcomes if not outcome.up_to_date]

    assert (redone(estimator), redone(estimator)) == (["0", "1", "2"], [])
    Image.new("RGB", (50, 50)).save(photos / "0.jpg")
    (tmp_path / "out/2.jpg.parts.png").unlink()
    assert redone(estimator) == ["0", "2"]
    fast = Estimator(preset="fast")
    assert redone(fast) == redone(fast, redo=True) == ["0", "1", "2"]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_goes_on_where_it_was(command, photos, tmp_path, stop):
    process = started(photos, "--threads", 1, until=(out := tmp_path / "out"))
    process.send_signal(getattr(signal, stop))
    assert "Traceback" not in process.communicate()[0]
    finished = {path: path.stat().st_mtime_ns for path in out.glob("*.json")}
    assert 0 < len(finished) < 6
    assert "up to date" in command("run", photos, "--out", out).stdout
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert [len(Scene.load(path)) for path in out.glob("*.json")] == [1] * 6


def test_a_full_disk_stops_the_run_and_spoils_no_result(estimator, photos, tmp_path):
    jobs = find_jobs([photos], out := tmp_path / "out")[:2]
    report_progress([run_jobs(estimator, jobs)], jobs, out, progress_bar())
    before = contents(out)

    with pytest.raises(KinposeError, match="Make room"), full_disk(after=3):  # The JSON comes after three images.
        report_progress([run_jobs(estimator, jobs[:1], redo=True)], jobs, out, progress_bar())
    assert contents(out) == before
    assert len(list(out.iterdir())) == len(before)


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    # Without this file, Ray asks the clouds' metadata servers where it is, even with its usage reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps Ray on loopback, on Linux too.
    ray = pytest.importorskip("ray")
    yield ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100_000_000)
    ray.shutdown()


def test_ray_writes_the_same_files_though_a_worker_is_killed(cluster, command, photos, tmp_path):
    import psutil  # Ray brings its own.

    address = cluster.address_info["gcs_address"]
    assert address.startswith("127.0.0.1:")
    process = started(photos, "--ray", address, until=tmp_path / "spread")
    while not (busy := [p for p in psutil.Process().children(recursive=True) if "ray::_run" in "".join(p.cmdline())]):
        assert process.poll() is None
    busy[0].kill()
    assert "Found 6 people in 6 photos" in process.communicate()[0]
    assert command("run", photos, "--out", tmp_path / "local").returncode == 0
    assert contents(tmp_path / "spread") == contents(tmp_path / "local")


def test_a_photo_asks_ray_for_a_gpu_just_when_it_needs_one():
    pytest.importorskip("ray")
    from kinpose.io.cluster import gpu_share

    assert gpu_share("cpu", {"GPU": 1}) == 0 < gpu_share("cuda", {"GPU": 1}) <= 1
    with pytest.raises(KinposeError, match="has none"):
        gpu_share("cuda", {"CPU": 8})
