"""Texts as examples, and class names as prompts."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from clsp_plugin import ClspError, prune_dataset
from clsp_plugin._api.examples import examples_in
from clsp_plugin._builtin.extractors.plugin import score_candidates
from clsp_plugin._core.dataset import Context, PartialLabelDataset

from ..helpers import main, settings_of
from ..models import needs_transformers

pytestmark = pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")

TOPICS = {
    "sport": "the striker scored a goal|tennis final|the coach was fired|a marathon record",
    "food": "boil the pasta|a recipe for soup|bake the bread|fresh tomato salad",
    "money": "shares fell sharply|the bank raised rates|inflation report|quarterly profits",
}
TEXTS = [
    f"{phrase} on {day}"
    for day in ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
    for phrases in TOPICS.values()
    for phrase in phrases.split("|")
]
LABELS = np.arange(len(TEXTS)) // 4 % 3


@pytest.mark.parametrize(
    ("content", "options", "texts"),
    [
        ("id,text,labels\n1,a b,x;y\n2,,y\n3,c,x", {}, ["a b", "", "c"]),
        ("id,tweet,labels\n1,a b,x;y\n2,c,y", {"text_in": "tweet"}, ["a b", "c"]),
        ("id,text,worker,label\n1,a,p,x\n2,a,q,y\n3,b,p,y\n4,b,q,y", {}, ["a", "b"]),
        ("item,text,worker,label\n1,,p,x\n1,a,q,y\n2,b,p,y\n2,,q,y", {}, ["a", "b"]),
        ("name,text,logo,chart\na,1,0,1\nb,0,1,1\nc,1,1,0", {}, None),
    ],
)
def test_a_table_has_one_text_per_example(read, content, options, texts):
    assert read(content, **options).texts == texts


@pytest.mark.parametrize(
    ("strings", "are_texts"),
    [
        (["a goal", "soup"], True),
        (np.array(["猫がいる", "犬"]), True),
        ([None, "see cat.jpg for more", "and/or so"], True),
        (["my photo.JPG", "b.png"], False),
        (["photos/1", "photos/2"], False),
    ],
)
def test_strings_are_texts_unless_they_look_like_files(strings, are_texts):
    assert (examples_in(strings).texts is not None) == are_texts


def test_an_extractor_of_images_is_refused_for_texts():
    with pytest.raises(ClspError, match="takes images, and these examples are texts"):
        prune_dataset(TEXTS, [[0, 2]] * len(TEXTS), extractor="pixels")


@pytest.mark.weights
@needs_transformers
def test_a_sheet_of_texts_needs_no_option(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random, names = np.random.default_rng(0), list(TOPICS)
    texts = ["", "<b>a goal</b> " + "goal " * 5000, *TEXTS[2:]]
    sets = [{names[label], names[random.integers(3)]} for label in LABELS]
    with Path("sheet.csv").open("w", newline="") as file:
        rows = [(text, ";".join(own)) for text, own in zip(texts, sets, strict=True)]
        csv.writer(file).writerows([("text", "labels"), *rows])
    for _ in range(2):  # the second time from the cache
        assert main(["prune", "sheet.csv", "--out=out", "--max-error=0.05"]) == 0
        assert "84 texts, 1 empty, 1 cut short" in capsys.readouterr().err
    summary = json.loads(Path("out/summary.json").read_text())
    best = np.array(summary["class_names"])[np.load("out/evidence.npz")["best_labels"]]
    assert np.mean(best == np.array(names)[LABELS]) > 0.95
    assert (summary["extractor"]["width"], summary["beta"] > 0.5) == (384, True)
    assert "<blockquote" in Path("out/report.html").read_text(encoding="utf-8")
    assert main(["explain", "out", "5"]) == 0
    assert f"Text: {TEXTS[5]}" in capsys.readouterr().out

    # The example on the model's page.
    card = ["That is a happy person", "That is a happy dog", "Today is a sunny day"]
    vectors = PartialLabelDataset([[0], [1], [0]], context=Context(texts=card)).features
    assert vectors[1:] @ vectors[0] == pytest.approx([0.695, 0.257], abs=0.002)


@pytest.mark.weights
@needs_transformers
@pytest.mark.full
def test_siglip_gives_the_stored_scores(shared_data):
    data = np.load(shared_data / "cifar100-few.npz")
    dataset = PartialLabelDataset(
        data["uniform"][:4],
        images=data["images"][:4],
        class_names=data["classes"],
        settings=settings_of(zero_shot="siglip"),
    )
    assert np.corrcoef(score_candidates(dataset).ravel(), data["scores"][:4].ravel())[0, 1] > 0.999


@pytest.mark.slow
def test_open_clip_scores_as_the_library_does(tmp_path):
    open_clip = pytest.importorskip("open_clip")
    import torch
    from PIL import Image

    name = "ViT-S-32-alt"
    model, _, preprocess = open_clip.create_model_and_transforms(name)
    torch.save(model.eval().state_dict(), tmp_path / "clip.pt")
    images = np.random.default_rng(0).integers(256, size=(2, 224, 224, 3), dtype=np.uint8)
    settings = settings_of(zero_shot=f"open_clip:{name}:{tmp_path / 'clip.pt'}", prompt="one {}!")
    dataset = PartialLabelDataset(
        [[0], [1]], images=images, class_names=["oak_tree", "cat"], settings=settings
    )
    with torch.no_grad():
        pixels = torch.stack([preprocess(Image.fromarray(image)) for image in images])
        prompts = open_clip.get_tokenizer(name)(["one oak tree!", "one cat!"])
        expected = model.encode_image(pixels, True) @ model.encode_text(prompts, True).T
    assert score_candidates(dataset) == pytest.approx(100 * expected.numpy(), abs=0.01)
