"""The review page in a real browser, from photos and a sheet to labels for new photos."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ..helpers import SAMPLES, clusters, main

VECTORS, SETS, LABELS = clusters(rows=180, spread=1.8, width=12)
CLASSES = np.array(['say "hi"', "<b>bold</b>", "猫", "=1+1", "none"])
NAMES = [f"{row} </script>'ש,&.png".replace("/", "") for row in range(180)]
PRUNE = ["prune", "sheet.csv", "--classes=classes.txt", "--extractor=pixels@2"]


@pytest.fixture
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = (128 + 25 * VECTORS).clip(0, 255).astype(np.uint8).reshape(-1, 2, 2, 3)
    for row, image in enumerate(pixels):
        (folder := Path("photos" if row < 150 else "new")).mkdir(exist_ok=True)
        Image.fromarray(image).resize((700, 600), Image.Resampling.NEAREST).save(
            folder / NAMES[row]
        )
    Path("classes.txt").write_text("\n".join([*CLASSES, "</script><img src=x>"]), encoding="utf-8")
    with Path("sheet.csv").open("w", newline="", encoding="utf-8") as file:
        lines = [(NAMES[row], ";".join(CLASSES[SETS[row]])) for row in range(150)]
        csv.writer(file).writerows([("name", "candidates"), *lines])


@pytest.fixture
def visit(browser):
    def visit(file, context=None, **options):
        page, url = (
            (context or browser.new_context(**options)).new_page(),
            Path(file).absolute().as_uri(),
        )
        page.trouble = []
        page.on(
            "request",
            lambda r: r.url.startswith((url, "data:", "blob:")) or page.trouble.append(r.url),
        )
        page.on("console", lambda message: page.trouble.append(message.text))
        page.on("pageerror", page.trouble.append)
        page.goto(url)
        return page

    return visit


def shown_row(page):
    return NAMES.index(page.inner_text("#name").partition(": ")[2])


def search_for(page, label):
    page.keyboard.press("/")
    page.keyboard.insert_text(label)
    page.keyboard.press("Enter")


def download(page):
    with page.expect_download() as saved:
        page.click("#save")
    saved.value.save_as(name := saved.value.suggested_filename)
    assert page.trouble == []
    return name


def labels_in(file):
    with Path(file).open(encoding="utf-8-sig", newline="") as stream:
        return {line["name"]: line for line in csv.DictReader(stream)}


def test_from_photos_through_review_and_corrections_to_new_photos(sheet, visit):
    assert main([*PRUNE, "--out=out"]) == main(["review", "out", "--size=12"]) == 0
    page = visit("out/review.html")
    chances = {n: float(x["probability"]) for n, x in labels_in("out/best-labels.csv").items()}
    assert chances[NAMES[shown_row(page)]] == min(chances.values())
    assert page.evaluate("document.getElementById('image').naturalWidth") == 512
    assert page.locator("#neighbors img").count() == 3

    expected, first = {}, shown_row(page)
    page.keyboard.press("n")
    page.keyboard.press("u")
    assert (shown_row(page), page.inner_text("#count")) == (first, "0 of 12 answered")
    expected[first] = page.inner_text("#choices button:nth-child(1) bdi")
    page.keyboard.press("1")
    page.keyboard.press("s")
    expected[shown_row(page)] = ""
    page.keyboard.press("n")
    page.reload()
    assert page.inner_text("#count") == "2 of 12 answered, 1 skipped"
    for label in [*CLASSES, "</script><img src=x>"]:
        expected[shown_row(page)] = label
        search_for(page, label)
    name = download(page)

    assert main([*PRUNE, f"--corrections={name}", "--predict=new", "--out=again"]) == 0
    found = labels_in("again/best-labels.csv")
    corrected = {n: x["label"].lstrip("'") for n, x in found.items() if x["status"] == "corrected"}
    assert corrected == {NAMES[row]: label for row, label in expected.items()}
    guesses = labels_in("again/predictions.csv")
    right = [guesses[NAMES[r]]["label"].lstrip("'") == CLASSES[LABELS[r]] for r in range(150, 180)]
    assert np.mean(right) > 0.5

    assert main(["review", "again"]) == 0
    assert visit("again/review.html", page.context).inner_text("#count") == "0 of 142 answered"


def test_a_sample_is_checked_by_touch_on_a_phone_without_our_opinion(sheet, visit):
    assert main(["sample", "sheet.csv", "--classes=classes.txt", "--max-error=30%"]) == 0
    page = visit(
        "to-verify.html", viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    while page.is_visible("#card"):
        assert (
            page.locator("#choices bdi").all_inner_texts()
            == CLASSES[SETS[shown_row(page)]].tolist()
        )
        assert (
            page.locator("#choices small").all_inner_texts() == [""] * SETS[shown_row(page)].sum()
        )
        assert page.is_hidden("#similar")
        page.get_by_text(CLASSES[LABELS[shown_row(page)]], exact=True).tap()
    assert main([*PRUNE, f"--verified={download(page)}", "--max-error=30%", "--out=out"]) == 0
    assert np.array_equal(
        *(lambda e: (e["verified_labels"], LABELS[e["verified_rows"]]))(np.load("out/evidence.npz"))
    )


def test_moved_images_are_missed_and_found_again(sheet, capsys):
    assert main([*PRUNE, "--out=out"]) == 0
    Path("photos").rename("moved")
    for options, is_missing in (([], True), (["--images=moved"], False)):
        assert main(["review", "out", *options]) == 0
        assert ("show no image" in capsys.readouterr().err) == is_missing


def test_a_record_of_the_first_release_can_be_reviewed(tmp_path, visit):
    record = shutil.copytree(SAMPLES / "record-v1-evidence-v1", tmp_path / "old")
    assert main(["review", str(record), "--size=3"]) == 0
    page = visit(record / "review.html")
    assert (page.inner_text("#count"), page.trouble) == ("0 of 3 answered", [])
