"""Tracking, beside each frame alone followed by ByteTrack. It needs the `video` extra and `supervision==0.26.1`.

python benchmarks/video.py tracks VIDEO GT.txt [NETWORK]    IDF1, switches, recall and time, against MOT's labels
python benchmarks/video.py jitter VIDEO [NETWORK]           the joints' jitter and lag
python benchmarks/video.py compose COCO NO_PEOPLE OUT SEED  a clip of people who cross, as OUT.mp4 and OUT.txt
"""

import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.optimize import linear_sum_assignment

import kinpose
from kinpose.core.geometry import box_iou
from kinpose.io.video import read_frames

MATCH_IOU, MIN_VISIBLE = 0.3, 0.3  # Our boxes hold only what is seen, and MOT's the whole person.


def timed(scenes):
    """Return each frame's ids, boxes, scores and seen joints, and the processor's seconds for a frame."""
    began, rows = time.process_time(), []
    for scene in scenes:
        rows.append(
            (
                scene.ids,
                scene.boxes,
                scene.scores,
                np.where(scene.joint_states[..., None] == "visible", scene.joints, np.nan),
            )
        )
    return rows, (time.process_time() - began) / len(rows)


def byte_track(frames, rate):
    import supervision

    tracker = supervision.ByteTrack(frame_rate=rate)
    for _, boxes, scores, joints in frames:
        found = supervision.Detections(boxes * 1.0, confidence=scores, data={"row": np.arange(len(boxes))})
        rows = (kept := tracker.update_with_detections(found)).data.get("row", [])
        yield kept.tracker_id, boxes[rows], scores[rows], joints[rows]


def both_ways(video, network=None):
    estimator, times = kinpose.Estimator(model=network, threads=1), [frame.image.time for frame in read_frames(video)]
    estimator(next(read_frames(video)).photo)
    alone, seconds = timed(estimator(frame.photo) for frame in read_frames(video))
    tracked, own_seconds = timed(estimator.track(video))
    with warnings.catch_warnings(action="ignore"):
        chained = list(byte_track(alone, round((len(times) - 1) / times[-1])))
    return {"Each frame alone, then ByteTrack": (chained, 1), "kinpose": (tracked, own_seconds / seconds)}


def identity_figures(frames, labels):
    together, last, wanted, given, switches = Counter(), {}, 0, 0, 0
    for number, (ids, boxes, *_) in enumerate(frames, 1):
        rows = labels[labels[:, 0] == number]
        counted = (rows[:, 7] == 1) & (rows[:, 8] >= MIN_VISIBLE)
        ious = box_iou(np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]][:, None], boxes)
        pairs = [
            pair for pair in zip(*linear_sum_assignment(ious, maximize=True), strict=True) if ious[pair] >= MATCH_IOU
        ]
        matched = [(rows[row, 1], ids[column]) for row, column in pairs if counted[row]]
        wanted, given = wanted + counted.sum(), given + len(ids) - len(pairs) + len(matched)
        switches += sum(last.get(person, track) != track for person, track in matched)
        last.update(matched)
        together.update(matched)
    people, tracks = map(set, zip(*together, strict=True))
    table = np.array([[together[person, track] for track in tracks] for person in people])
    idf1 = 200 * table[linear_sum_assignment(table, maximize=True)].sum() / (wanted + given)
    return f"IDF1 {idf1:.1f}, {switches} switches, recall {100 * table.sum() / wanted:.1f}"


def tracks(video, truth, network=None):
    for name, (frames, ratio) in both_ways(Path(video), network).items():
        print(f"{name}: {identity_figures(frames, np.loadtxt(truth, delimiter=','))}, time {ratio:.2f}")


def jitter(video, network=None):
    """Jitter is a seen joint's distance from the middle of its places before and after, in pixels."""
    paths = []
    for name, (frames, _) in both_ways(Path(video), network).items():
        ids = sorted({id for own, *_ in frames for id in own})
        path = np.full((len(ids), len(frames), len(kinpose.JOINTS), 2), np.nan)
        for number, (own, *_, joints) in enumerate(frames):
            path[np.searchsorted(ids, own), number] = joints
        strays = np.linalg.norm(path[:, 1:-1] - (path[:, :-2] + path[:, 2:]) / 2, axis=-1)
        print(f"{name}: {len(ids)} ids, jitter: median {np.nanmedian(strays):.2f}, mean {np.nanmean(strays):.2f}")
        paths.append(path)
    alone, tracked = paths
    with warnings.catch_warnings(action="ignore"):
        gaps = np.nan_to_num(np.nanmedian(np.linalg.norm(tracked[:, None] - alone, axis=-1), axis=(2, 3)), nan=1e6)
    alone = alone[gaps.argmin(axis=1)]
    speed, behind = (alone[:, 2:] - alone[:, :-2]) / 2, (alone - tracked)[:, 1:-1]
    known = np.isfinite(speed + behind)
    print(f"Lag: {(speed * behind)[known].sum() / (speed**2)[known].sum():.2f} frames")


def compose(coco, no_people, out, seed):
    """People walk to and fro at their own depths, so that they cross, and some stop behind others."""
    from kinpose.datasets.coco import read_coco
    from kinpose.io.discovery import find_photos
    from kinpose.io.video_writer import video_writer
    from kinpose.training.compose.rows import cutouts_of

    rng, size, rows = np.random.default_rng(int(seed)), (640, 360), []
    cutouts = [one for one in cutouts_of(read_coco(Path(coco, "labels.json"), Path(coco, "images"))) if one.reaches(9)]
    people = [cutouts[index] for index in rng.choice(len(cutouts), 6, replace=False)]
    ground = ImageOps.fit(Image.open(rng.choice(find_photos(Path(no_people, "images")))).convert("RGB"), size)
    torsos, phases, paces = np.sort(rng.uniform(40, 85, 6)), rng.uniform(0, 7, 6), rng.uniform(0.25, 0.7, 6)
    with Path(f"{out}.mp4").open("wb") as file, video_writer(file) as add:
        for number in range(1, 61):
            frame, owners, sizes = ground.copy(), np.zeros(size[::-1], int), {}
            for id, (person, torso, phase, pace) in enumerate(zip(people, torsos, phases, paces, strict=True), 1):
                neck = np.array([320 + 270 * np.sin(phase + pace * number / 10), 120 + 2 * np.sin(number + phase)])
                sheet = person.placed(neck, torso, size).image
                frame.paste(sheet, mask=sheet)
                whole = np.asarray(sheet)[..., 3] > 127
                owners[whole], sizes[id] = id, (sheet.getbbox(), whole.sum())
            for id, ((x0, y0, x1, y1), area) in sizes.items():
                rows.append((number, id, x0, y0, x1 - x0, y1 - y0, 1, 1, (owners == id).sum() / area))
            add(frame, (number - 1) / 10)
    np.savetxt(f"{out}.txt", rows, "%g", ",")


if __name__ == "__main__":
    {"tracks": tracks, "jitter": jitter, "compose": compose}[sys.argv[1]](*sys.argv[2:])
