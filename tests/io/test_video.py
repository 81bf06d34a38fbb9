"""Reading videos as phones and cameras write them, and writing our own."""

import numpy as np
import pytest
from clips import RATE, write_video
from PIL import Image
from skimage import data

from kinpose import KinposeError, PhotoError
from kinpose.io.video import CutShortError, open_frame, read_frames
from kinpose.io.video_writer import video_writer

av = pytest.importorskip("av")

PICTURE = np.asarray(Image.fromarray(data.astronaut()).resize((96, 96)))[:64]
PAN = [np.roll(PICTURE, 3 * number, axis=1) for number in range(30)]


def gap(photo, expected):
    return np.abs(np.asarray(photo, float) - expected).mean()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.MOV", "libx265"),
        ("a.mkv", "libx264"),
        ("a.webm", "libvpx"),
        ("a.avi", "mpeg4"),
        ("b.avi", "libx264"),
        ("a.mts", "libx264"),
        ("a.wmv", "wmv2"),
    ],
)
def test_each_container_gives_every_frame_in_order_and_any_one_by_its_time(tmp_path, name, codec):
    frames = list(read_frames(path := write_video(tmp_path / name, PAN, codec=codec)))
    assert [frame.image.frame for frame in frames] == list(range(1, 31))
    np.testing.assert_allclose([frame.image.time for frame in frames], np.arange(30) / RATE, atol=0.002)
    assert max(gap(frame.photo, picture) for frame, picture in zip(frames, PAN, strict=True)) < 9
    for index in (20, 21, 3, 29, 0, 0):
        assert open_frame(path, frames[index].image.time) == frames[index].photo
    assert len({frame.image.sha256 for frame in frames}) == 30
    assert [frame.image.frame for frame in read_frames(path, 12)] == [1, 13, 25]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phones_rotation_is_applied(tmp_path, turns, mirrored):
    """FFmpeg's angle is counter-clockwise, and its flip comes after the turn."""
    path = write_video(
        tmp_path / "a.mp4", PAN[:1], prepare=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored)
    )
    (frame,), expected = read_frames(path), np.rot90(PICTURE, turns)[:, :: -1 if mirrored else 1]
    assert (frame.image.height, frame.image.width) == expected.shape[:2]
    assert gap(frame.photo, expected) < 9


def test_wide_pixels_are_made_square(tmp_path):
    path = write_video(
        tmp_path / "a.mp4", PAN[:1], prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", 2)
    )
    assert next(read_frames(path)).photo.size == (192, 64)


def test_a_variable_frame_rate_keeps_its_times_on_the_way_in_and_out(tmp_path):
    times = [0, 0.033, 0.05, 0.4, 0.433, 1.5]
    frames = list(read_frames(write_video(tmp_path / "a.mp4", PAN[:6], times)))
    with (tmp_path / "b.mp4").open("wb") as file, video_writer(file) as add:
        for frame in frames:
            add(frame.photo.crop((0, 0, 95, 63)), frame.image.time)
        with pytest.raises(KinposeError, match="order"):
            add(frames[0].photo, 0)
    again = list(read_frames(tmp_path / "b.mp4"))
    assert [frame.image.time for frame in frames] == [frame.image.time for frame in again] == times
    assert gap(np.asarray(again[-1].photo)[:63, :95], PAN[5][:63, :95]) < 9


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
def test_hdr_looks_as_the_same_scene_does_in_sdr(tmp_path, transfer):
    """The picture is encoded by the forward formulas of BT.2087 and BT.2100, with its white at 203 nits."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (PICTURE / 255) ** 2.2 @ to_bt2020.T + 1e-9
    if transfer == "pq":
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * ((nits / 1000) @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
        signal = np.where(
            scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        )

    def tag(stream):
        codec = stream.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace = {"pq": 16, "hlg": 18}[transfer], 9, 9

    codes = (65535 * signal).round().astype(np.uint16)
    (frame,) = read_frames(write_video(tmp_path / "a.mov", [codes], pix_fmt="yuv420p10le", prepare=tag))
    assert gap(frame.photo, PICTURE) < 7 < gap(codes >> 8, PICTURE) / 2


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_cut_off_file_gives_the_frames_that_it_has_and_then_says_so(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(0, 255, (30, 64, 96, 3), np.uint8)
    content = (path := write_video(tmp_path / name, noise, **options)).read_bytes()
    path.write_bytes(content[: len(content) * 2 // 3])
    frames = []
    with pytest.raises(CutShortError, match=f"{name}: it is cut short, at "):
        frames += read_frames(path)
    assert 10 < len(frames) < 28


def test_what_is_no_video_is_refused_with_its_cause(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", PAN).read_bytes()
    playlist = b"ffconcat version 1.0\nfile whole.mp4\n"
    for content in (b"", b"some notes", whole[: len(whole) // 2], playlist):
        (tmp_path / "a.mp4").write_bytes(content)
        with pytest.raises(PhotoError, match=r"a\.mp4: it is not a video, or it was cut off"):
            next(read_frames(tmp_path / "a.mp4"))
    with pytest.raises(PhotoError, match="No such file"):
        next(read_frames(tmp_path / "missing.mp4"))
