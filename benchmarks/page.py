"""How quickly the review page answers, and what memory its server takes. Linux only; needs Chromium and Playwright.

python benchmarks/page.py

The photos are composed: six people who overlap, at 1.5 and at 27 megapixels. Times are taken in the browser, from the
key or pointer event. The model is kept busy by a second client, which posts photos to /api/estimate without a pause.
"""

import os
import re
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from server import serving
from skimage import data

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from labeller import Labeller

import kinpose
from kinpose.io.store import StoredResult

ROUNDS, MANY = 20, 10_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Sets `timing` to the milliseconds from the next event until a condition holds, or until the frame that shows it.
TIMER = """([type, condition, drawn]) => {
    window.timing = new Promise((resolve) => addEventListener(type, ({ timeStamp }) => {
        const holds = () => window.conditions[condition]() && !resolve(performance.now() - timeStamp);
        const everyFrame = () => requestAnimationFrame(() => holds() || everyFrame());
        const observer = new MutationObserver(() => {
            if (drawn) everyFrame();
            if (drawn || holds()) observer.disconnect();
        });
        observer.observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
    }, { once: true, capture: true }));
}"""
CONDITIONS = """window.conditions = {
    changed: () => true,
    saved: () => document.getElementById("status").textContent === "Saved",
    solved: () => conditions.saved() && document.getElementById("frame").ariaBusy === "false",
    shown: () => document.getElementById("photo")?.complete,
}"""


def group_photo(size):
    person, photo = Image.fromarray(data.astronaut()).crop((20, 0, 370, 512)), Image.new("RGB", (1500, 1000), "grey")
    for place in range(6):
        photo.paste(person, (220 * place, 100 + 300 * (place % 2)))
    return photo.resize(size)


def make_results(folder, size, count):
    """Estimate one photo, and link its result under `count` names."""
    folder.mkdir()
    group_photo(size).save(folder / "photo.jpg", quality=90)
    scene = kinpose.estimate(folder / "photo.jpg")
    StoredResult(folder / "0").save_result(scene, scene.draw())
    for file in list(folder.glob("0.*")):
        for number in range(1, count):
            os.link(file, file.with_name(str(number) + file.name[1:]))
    return folder


def peak(process):
    return int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) * 1024 // 10**6


def cpu_ms(process):
    return 1000 * sum(map(int, (process / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def model_busy(client, photo):
    def post():
        while not enough.is_set():
            client.post("/api/estimate", content=photo).raise_for_status()

    enough = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        posting = [pool.submit(post) for _ in range(2)]
        yield
        enough.set()
    for future in posting:
        future.result()


def timed(page, event, condition, action, drawn=False):
    page.evaluate(TIMER, [event, condition, drawn])
    action()
    return page.evaluate("timing")


def report(what, times):
    print(f"  {what:<44} median {np.median(times):5.0f} ms, worst {max(times):5.0f} ms", flush=True)


def time_the_page(user, client, process, photo, rounds):
    page, person = user.page, next(iter(user.shown()))

    def drag(step):
        x, y, _ = user.shown()[person]["left_shoulder"]
        user.trace((x, y), (x, y + 100 * (-1) ** step))
        across, down = user.on_screen(x, y + 100 * (-1) ** step)
        drawn = timed(page, "pointermove", "changed", lambda: page.mouse.move(across, down + 2), drawn=True)
        return drawn, timed(page, "pointerup", ("saved", "solved")[step % 2], page.mouse.up)

    def mark(_):
        page.wait_for_timeout(300)  # Or the browser is still painting the last one.
        return timed(page, "keydown", "saved", lambda: user.press("m"))

    def bare_requests():
        ask = "(_, start = performance.now()) => fetch('/api/about').then(() => performance.now() - start)"
        return [page.evaluate(ask) for _ in range(rounds)]

    def step(key):
        page.wait_for_timeout(2000)  # A look at the photo.
        return timed(page, "keydown", "shown", lambda: user.press(key), drawn=True)

    def jump(key):
        page.wait_for_timeout(4000)
        return timed(page, "popstate", "shown", lambda: page.evaluate(f"location.hash = '{key}'"), drawn=True)

    drag(1)  # The first solve loads the kernels.
    drags = np.array([drag(step) for step in range(rounds)])
    report("a drag is drawn", drags[:, 0])
    report("a drag is saved", drags[::2, 1])
    report("its pixels have followed", drags[1::2, 1])
    page.wait_for_function("() => conditions.solved()")
    before = cpu_ms(process)
    report("a mark is saved", list(map(mark, range(rounds))))
    print(f"  the server's CPU time for a mark: {(cpu_ms(process) - before) / rounds:.0f} ms")
    with model_busy(client, photo):
        report("a mark is saved, with the model busy", list(map(mark, range(rounds))))
        report("a request that does nothing, with it busy", bare_requests())
        report("the next photo shows, with the model busy", [step("ArrowRight") for _ in range(rounds // 2)])
    keys = [card["key"] for card in client.get("/api/results", params={"start": 20, "count": 9}).json()["results"]]
    report("a photo that was not fetched ahead shows", list(map(jump, keys[::3])))


def main(scratch, browser):
    small, large = (
        make_results(scratch / "small", (1500, 1000), MANY),
        make_results(scratch / "large", (6400, 4267), 30),
    )
    for folder, title, rounds in ((small, f"1.5 megapixels, {MANY:,} photos", ROUNDS), (large, "27 megapixels", 6)):
        print(f"{title}; load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        start = time.perf_counter()
        with serving(folder) as (client, process):
            while (listed := client.get("/api/results").json())["order"] != "doubt":
                pass
            print(f"  from the command to a ranked list: {time.perf_counter() - start:.1f} s")
            page = browser.new_page(viewport={"width": 1400, "height": 850})
            page.set_default_timeout(600_000)
            page.add_init_script(CONDITIONS)
            page.goto(f"{client.base_url}#{listed['results'][0]['key']}")
            page.wait_for_selector("#photo")
            time_the_page(Labeller(page, folder), client, process, (small / "photo.jpg").read_bytes(), rounds)
            page.close()
            print(f"  the server's peak through all that: {peak(process)} MB")
    print("Peak memory of a fresh server, for twelve requests at once at 27 megapixels")
    for title, ends, photos in (
        ("one photo", ["/photo.jpg"], 1),
        ("one corrected photo, its scene and thumbnail", ["/photo.jpg", "", "/thumbnail.jpg"], 1),
        ("twelve photos", ["/photo.jpg"], 12),
    ):
        with serving(large) as (client, process), ThreadPoolExecutor(12) as pool:
            cards = client.get("/api/results", params={"order": "name", "count": photos}).json()["results"]
            addresses = [f"/api/results/{card['key']}{end}" for card in cards for end in ends]
            before = peak(process)
            for answer in pool.map(client.get, (addresses * 12)[:12]):
                answer.raise_for_status()
            print(f"  {title:<44} {peak(process)} MB, from {before} MB")


with TemporaryDirectory() as scratch, sync_playwright() as driver:
    main(Path(scratch), driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET))
