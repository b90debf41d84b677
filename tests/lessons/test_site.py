"""Each notebook runs once, the site builds from the results, and its text agrees with them."""

import re

import pytest
from bs4 import BeautifulSoup

from lessons import __main__ as index
from lessons.support import site
from lessons.support.contents import CHAPTERS, source
from minidl.applications import dinov2_weights
from tests.applications.weights import imagenet_file, published

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*myst_parser.*deprecated")]
NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    imagenet_file(), published(dinov2_weights.FILE)
    index.main(["site", str(folder := tmp_path_factory.mktemp("site"))])
    return folder


@pytest.fixture(scope="module")
def said(built):
    """What each chapter's page shows as printed."""
    pages = {name: (built / "lessons" / f"{name}.html").read_text("utf-8") for name in CHAPTERS}
    return {
        name: "".join(one.text for one in BeautifulSoup(page, "html.parser").select(".stream pre"))
        for name, page in pages.items()
    }


def numbers(text):
    return [float(word.replace(",", "")) for word in NUMBER.findall(text)]


def row(text, name, last=False):
    """The numbers in the table row that starts with `name`, leaving out intervals."""
    found = re.findall(rf"^{re.escape(name)}  (.*)", text, re.MULTILINE)[-last]
    return numbers(re.sub(r"\(.*?\)", "", found))


def accuracies(text):
    return [float(word) for word in re.findall(r"(?<!balanced )accuracy:? (\d\.\d+)", text)]


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_each_decimal_or_large_number_in_the_text_is_printed_or_in_the_code(said, chapter):
    parts = source(chapter).partition("## Questions")[0].split('# %% [markdown]\nr"""')
    prose, code = zip(*(part.split('"""', 1) for part in parts[1:-1]), strict=True)
    prose = re.sub(r"CC BY 2\.0|\$\\beta_\d\$ = [\d.]+", "", "".join(prose) + parts[-1])
    quoted = [word for word in NUMBER.findall(prose) if not word.isdecimal()]
    shown = numbers(said[chapter] + "".join(code))
    assert [word for word in quoted if numbers(word)[0] not in shown] == []


def test_the_baseline_is_good_until_the_digits_move(said):
    text = said["prototype_baseline"]
    assert accuracies(text)[0] == 0.75 and 0.83 < accuracies(text)[1] < 0.93
    assert row(text, "-1")[0] < 0.5 and row(text, "-2")[0] < 0.2


def test_the_loss_and_the_accuracy_part_at_extreme_rates(said):
    small, large = (row(said["gradient_descent"], rate) for rate in ("0.001", "1000"))
    assert small[0] > 2.2 and large[0] > 5 and min(small[1], large[1]) > 0.8


def test_a_wrong_gradient_learns_and_a_deep_network_does_not(said):
    text = said["backprop"]
    assert min(accuracies(text)) > 0.85 and row(text, "10")[1] < 0.2
    assert "passes the gradient check" in text and "fails the gradient check" in text


def test_initialization_matters_and_tuned_optimizers_tie(said):
    text = said["optimization"]
    assert row(text, "too small (0.1)")[1] < 0.2 and row(text, "He")[1] > 0.8
    assert row(text, "SGD")[0] < row(text, "Adam")[0] - 0.08
    best = [row(text, name, last=True)[1] for name in ("SGD", "momentum", "Adam")]
    assert max(best) - min(best) < 0.03
    assert row(text, "32")[1] > row(text, "256")[1] > row(text, "1259")[1]


def test_both_pupils_find_the_edges(said):
    assert row(said["convolution"], "noise")[0] == 0 < row(said["convolution"], "photo")[0] < 5


def test_the_ball_cnn_beats_the_baseline_and_has_blind_spots(said):
    baseline, network = accuracies(said["ball_cnn"].replace("accuracy:", ""))[:2]
    assert baseline < 0.7 and network > 0.9
    ball, square = (row(said["ball_cnn"], name, last=True) for name in ("ball", "square"))
    assert ball[0] > 0.8 and ball[1] < 0.5 < square[0]


def test_remedies_leaks_and_shortcuts(said):
    text = said["overfitting"]
    assert row(text, "the tossed labels") == [100]
    plain, varied, stopped = (row(text, n) for n in ("no remedy", "augmentation", "early stopping"))
    assert varied[1] > plain[1] + 5 and stopped[0] < plain[0] and stopped[2] < plain[2]
    leaked, claimed, true = row(text, "frames at random")
    assert leaked == 100 and claimed > true + 10 and row(text, "whole photos")[0] == 0
    assert row(text, "validation, collected the same way")[0] > 95
    assert row(text, "new images, empty pitches at dusk")[0] < 10


def test_only_skip_connections_make_depth_harmless(said):
    names = ("2 layers", "deep", "deep, batch norm", "deep, batch norm, residual")
    shallow, plain, normed, residual = (row(said["deep_networks"], name) for name in names)
    assert max(shallow[1], residual[1]) < plain[1] < normed[1] and normed[0] > 10 * plain[0]
    assert row(said["deep_networks"], "deep, residual")[1] > 1.5 * residual[1]


def test_borrowed_features_beat_pixels(said):
    text = said["shot_classifier"]
    assert row(text, "the base's features")[0] > row(text, "pixels")[0] + 0.25
    assert float(re.search(r"Test: accuracy (\S+)", text)[1]) > 0.9


def test_only_a_transformer_with_positions_notices_the_jigsaw(said):
    placed, unplaced = (row(said["attention"], name) for name in ("with positions", "without"))
    assert unplaced[0] == unplaced[1] > 0.3
    assert placed[0] > unplaced[0] + 0.15 and placed[1] < 0.4


def test_only_random_numbers_catch_the_bug(said):
    assert said["speed"].count("passes") == 3 and re.search("random numbers +FAILS", said["speed"])


def test_mining_removes_false_finds_that_the_score_on_crops_hides(said):
    before = row(said["find_the_ball"], "trained on crops")
    after = row(said["find_the_ball"], "after round 3")
    assert min(before[0], after[0]) > 0.9 and before[2] > 4 and after[2] < before[2] / 4


def test_formulas_sliders_and_answers_work_with_no_network(built, page):
    outside = []
    page.route(re.compile("^https?:"), lambda route: (outside.append(route.request), route.abort()))
    for chapter in CHAPTERS:
        page.goto((built / "lessons" / f"{chapter}.html").as_uri())
        if page.locator(".math").count():
            page.wait_for_selector("mjx-container")
        assert page.locator("mjx-merror").count() == 0
        assert "$" not in page.inner_text("article")
    assert outside == []

    page.goto((built / "lessons" / "gradient_descent.html").as_uri())
    page.locator(".slider input").fill("3")
    assert page.locator(".slider img:visible").get_attribute("alt") == "the learning rate: 0.1"
    answer = page.get_by_text("It also has to be so")
    assert not answer.is_visible()
    page.get_by_text("Answer", exact=True).first.click()
    assert answer.is_visible()


@pytest.mark.parametrize("link", ["absent.md", "#no-such-heading"])
def test_a_broken_link_fails_the_build(tmp_path, capsys, link):
    (tmp_path / "pages").mkdir()
    (tmp_path / "pages" / "index.md").write_text(f"# Title\n\n[A link]({link})\n")
    with pytest.raises(ValueError, match="faults"):
        site.render(tmp_path / "pages", tmp_path / "site")
    assert link.lstrip("#") in capsys.readouterr().err
