"""`minidl demo` itself, in a browser with a fake camera."""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from minidl import workflow
from minidl.applications import dinov2_weights
from tests.applications.weights import published
from tests.data.clips import write_clip
from tests.workflow.photos import STRONG, add_discs, contents, write_classes

pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect

DISC, PLAIN = "<img src=x onerror=hit=1>", "<u>{{value}} ${hit=1} &amp;"
WRONG = "<s>wrong"


def test_a_taken_port_or_a_folder_that_is_no_run_is_refused(minidl, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert minidl("demo", ".", "--port", taken.getsockname()[1]).refuses("another --port")
    assert minidl("demo", tmp_path).refuses("no run folder")


@pytest.fixture
def home(tmp_path):
    """`photos` with three wrong labels, and the default model's `run`."""
    if os.name == "nt":
        pytest.skip("Windows allows no < in a name")
    published(dinov2_weights.FILE)
    train = tmp_path / "photos/train"
    for seed, (folder, count) in enumerate({train: 20, train.with_name("test"): 3}.items()):
        add_discs(write_classes(folder, {DISC: count, PLAIN: count}, seed, 48, STRONG) / DISC)
    for index in range(3):
        (train / PLAIN / f"{index}.png").rename(train / DISC / f"{WRONG}{index}.png")
    workflow.train(tmp_path / "photos", tmp_path / "run", size=56)
    return tmp_path


@pytest.fixture
def server(home):
    """The command, among settings that Gradio would obey. Its `url` is the page's."""
    (home / "temporary").mkdir()
    settings = {
        "GRADIO_SERVER_NAME": "0.0.0.0",
        "GRADIO_ALLOWED_PATHS": str(home),
        "GRADIO_ROOT_PATH": "/elsewhere",
        "GRADIO_TEMP_DIR": str(home / "kept"),
        "TMPDIR": str(home / "temporary"),
    }
    words = [sys.executable, "-m", "minidl", "demo", home / "run", "--no-browser", "--json"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, env=os.environ | settings, cwd=Path(__file__).parents[3]
    ) as process:
        try:
            process.url = json.loads(process.stdout.readline())["url"]
            yield process
        finally:
            process.kill()


@pytest.mark.slow
def test_each_part_of_the_page(page, home, server):
    photos, requests = contents(home / "photos"), []
    page.on("request", lambda request: requests.append(request.url))
    expect.set_options(timeout=30_000)
    page.goto(server.url)
    expect(page.locator("header .chip")).to_have_text([DISC, PLAIN])
    for part in (photo, looking_inside, clip, camera, labels):
        part(page, home)
        assert page.evaluate("window.hit") is None
        assert page.locator("img[src=x], u, s").count() == 0
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= 390")
        page.set_viewport_size({"width": 1280, "height": 800})

    assert server.url.startswith("http://127.0.0.1:")
    assert all(url.startswith((f"{server.url}/", "data:", "blob:")) for url in requests)
    uploaded = next((home / "temporary").rglob("*.png"))
    for file in (uploaded, home / "run/labels.csv", next(iter(photos))):
        assert page.request.get(f"{server.url}/gradio_api/file={file}").status == 403
    for headers in ({"Host": "other.invalid"}, {"Origin": "http://localhost:1"}):
        assert page.request.get(f"{server.url}/config", headers=headers).status == 403

    server.terminate()
    assert server.wait(30) == 0
    assert not any((home / "temporary").iterdir()) and not (home / "kept").exists()
    assert contents(home / "photos") == photos


def drop(page, path):
    page.set_input_files("#upload input[type=file]", path)


def photo(page, home):
    (broken := home / "<s>broken.jpg").write_text("no photo")
    drop(page, broken)
    expect(page.locator("#answer [role=alert]")).to_contain_text("broken.jpg")

    Image.fromarray(np.indices((48, 48)).sum(axis=0) % 16 < 8).save(home / "stripes.png")
    drop(page, home / "stripes.png")
    expect(page.locator(".unfamiliar")).to_be_visible()

    drop(page, shutil.copy(home / "photos/train" / PLAIN / "7.png", home / "<s>copy.png"))
    expect(page.locator(".nearest figcaption").first).to_have_text(f"{PLAIN} 1.00")
    (answer,) = workflow.predict(home / "run", home / "<s>copy.png")
    expect(page.locator(".verdict")).to_have_text(f"{PLAIN} {answer['probability']:.0%}")
    expect(page.locator(".bars span")).to_have_text([PLAIN, DISC])
    expect(page.locator("#answer .heat")).to_be_visible()
    assert page.locator(".nearest img").count() == 5 and not page.locator(".unfamiliar").count()


def looking_inside(page, home):
    page.get_by_role("tab", name="Look inside").click()
    expect(page.locator("#maps h2")).to_have_text("block1_attention 4×4")
    first = page.locator(".map").first.get_attribute("src")
    page.get_by_role("button", name="Deeper").click()
    expect(page.locator("#maps h2")).to_contain_text("block2_attention")
    page.locator("#layer input[type=range]").fill("12")
    expect(page.locator("#maps h2")).to_contain_text("block12_attention")
    assert page.locator(".map").count() == 6
    assert page.locator(".map").first.get_attribute("src") != first
    page.get_by_role("tab", name="Try it").click()


def clip(page, home):
    scenes = [
        np.array(Image.open(home / "photos/train" / name / "9.png")) for name in (DISC, PLAIN)
    ]
    drop(page, write_clip(home / "<s>clip.avi", np.repeat(scenes, 20, axis=0)))
    expect(page.locator(".segments b").last).to_have_text(PLAIN)
    expect(page.locator(".segments b").first).to_have_text(DISC)
    expect(page.locator(".verdict .label")).to_have_text(DISC)
    page.locator("#moment input[type=range]").fill("40")
    expect(page.locator(".verdict .label")).to_have_text(PLAIN)


def camera(page, home):
    page.get_by_role("tab", name="Camera").click()
    page.get_by_role("button", name="Start the camera").click()
    expect(page.locator(".timeline")).to_have_count(0)
    expect(page.locator(".unfamiliar")).to_be_visible()
    frame = page.locator("#answer .photo")
    expect(frame).not_to_have_attribute("src", frame.get_attribute("src"))
    page.evaluate("window.track = document.querySelector('video').srcObject.getTracks()[0]")
    page.get_by_role("tab", name="Photo or clip").click()
    page.wait_for_function("track.readyState == 'ended'")


def labels(page, home):
    page.get_by_role("tab", name="Labels").click()
    expect(page.locator("#doubt h2")).to_have_text(f"Labelled {DISC}, but looks like {PLAIN}")
    expect(page.locator("#doubt .name")).to_contain_text(WRONG)
    choices = {"Keep": DISC, "Relabel": PLAIN, "Exclude": ""}
    for done, (button, label) in enumerate(choices.items(), 1):
        name = page.locator("#doubt .name").text_content()
        if button == "Relabel":
            page.get_by_label("The right class").click()
            page.get_by_role("option", name=PLAIN).click()
        page.get_by_role("button", name=button).click()
        expect(page.locator("#doubt .bar b")).to_have_text(f"{done} reviewed")
        with (home / "run/labels.csv").open(encoding="utf-8-sig", newline="") as file:
            saved = {row["path"]: row["label"] for row in csv.DictReader(file)}
        assert saved[str(home / "photos" / name)] == label and len(saved) == 46
    page.get_by_role("button", name="Back").click()
    expect(page.locator(".saved")).to_contain_text(f"relabelled as {PLAIN}")
