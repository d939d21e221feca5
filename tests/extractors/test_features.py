import numpy as np
import pytest
import torch
from PIL import Image

from clsp_plugin import ClspError, PartialLabelDataset, prune

from ..helpers import settings_of
from ..models import needs_transformers

COLOUR = np.random.default_rng(0).integers(0, 256, (5, 12, 10, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


def features(images, extractor):
    settings = settings_of(extractor=extractor)
    return PartialLabelDataset(np.ones((len(images), 2)), images=images, settings=settings).features


def images_of(given):
    """As a plugin sees them."""
    return PartialLabelDataset(np.ones((len(given), 2)), images=given).images


@pytest.mark.parametrize(
    ("plain", "form"),
    [
        (COLOUR, lambda x: torch.tensor(x).permute(0, 3, 1, 2)),
        (COLOUR, lambda x: torch.tensor(x).permute(0, 3, 1, 2) / 255),
        (COLOUR, lambda x: x.astype(np.float64)),
        (COLOUR, lambda x: x.astype(np.int64)),
        (COLOUR, lambda x: x.astype(np.uint16) * 257),
        (COLOUR, lambda x: [Image.fromarray(image) for image in x]),
        (COLOUR, lambda x: [torch.tensor(image) / 255 for image in x]),
        (GREY, lambda x: torch.tensor(x)[:, None] / 255),
        (GREY, lambda x: x[..., None]),
        (GREY, lambda x: [Image.fromarray(image / np.float32(255)) for image in x]),
    ],
)
def test_every_layout_gives_the_same_pixels_and_keys(plain, form):
    images = images_of(form(plain))
    assert np.array_equal(np.stack(list(images)), plain)
    assert images.keys == images_of(plain).keys


def test_a_long_array_has_the_keys_of_its_images():
    images = np.random.default_rng(0).random((200, 3, 20, 20))
    assert images_of(images).keys == images_of(list(images)).keys


def test_a_dark_image_keeps_the_scale_of_its_array():
    images = np.stack([np.ones((4, 4)), np.full((4, 4), 200.0)])
    assert images_of(images)[0].max() == 1


def test_paths_and_mixed_sizes(tmp_path):
    arrays = [COLOUR[0], GREY[1, :7], np.zeros((30, 9, 3), np.uint8)]
    paths = [tmp_path / f"{i}.png" for i in range(3)]
    for array, path in zip(arrays, paths, strict=True):
        Image.fromarray(array).save(path)
    assert np.array_equal(features(paths, "pixels"), features(arrays, "pixels"))


@pytest.mark.parametrize(
    ("images", "extractor", "message"),
    [
        (COLOUR / 255 - 0.5, "pixels", "row 0.*before any normalisation"),
        (np.full((2, 5, 5), np.nan), "pixels", "row 0.*nan"),
        (COLOUR.reshape(5, -1), "pixels", r"its shape is \(360,\)"),
        (["a.png", "b.png"], "pixels", r"a.png \(row 0\): no such file\s+b.png \(row 1\)"),
        ([__file__], "pixels", r"\(row 0\): not an image"),
        (COLOUR, "dino", "Did you mean dinov2"),
        (COLOUR, "pixels@big", "takes only a size"),
        (COLOUR, "timm:no_such_model", "Cannot load the extractor timm:no_such_model"),
    ],
)
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_bad_images_and_extractors_are_named(images, extractor, message):
    with pytest.raises(ClspError, match=message):
        features(images, extractor)


def smooth_photos():
    return [Image.fromarray(x).resize((260, 300), Image.Resampling.BICUBIC) for x in COLOUR[:2]]


def assert_same_direction(ours, theirs):
    cosines = torch.cosine_similarity(torch.tensor(ours), theirs.flatten(1))
    assert cosines.min() > 0.995


@pytest.mark.weights
@pytest.mark.versions
def test_timm_matches_its_own_transform():
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    theirs = model(torch.stack([transform(photo) for photo in smooth_photos()]))
    assert_same_direction(features(smooth_photos(), "timm:resnet18.a1_in1k"), theirs)


@pytest.mark.weights
@needs_transformers
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-50"])
@pytest.mark.versions
def test_hugging_face_matches_its_own_processor(name):
    from transformers import AutoImageProcessor, AutoModel

    inputs = AutoImageProcessor.from_pretrained(name)(smooth_photos(), return_tensors="pt")
    theirs = AutoModel.from_pretrained(name)(**inputs).pooler_output
    assert_same_direction(features(smooth_photos(), f"hf:{name}"), theirs)


@pytest.mark.weights
@pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")
def test_the_default_finds_neighbors_of_the_same_class(shared_data):
    data = np.load(shared_data / "cifar10-images.npz")
    images, labels = data["images"][:200], data["labels"][:200]
    dataset = PartialLabelDataset(np.ones((200, 2)), images=images)
    nearest = prune(dataset.features, dataset.candidates, k=1).neighbors[:, 0]
    assert np.mean(labels[nearest] == labels) > 0.65


@needs_transformers
def test_a_local_vit_ignores_its_untrained_pooler(tmp_path):
    import transformers

    config = transformers.ViTConfig(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
    )
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained(tmp_path / "vit")
    processor = transformers.ViTImageProcessor()
    processor.save_pretrained(tmp_path / "vit")
    theirs = model.vit(**processor(smooth_photos(), return_tensors="pt")).last_hidden_state[:, 0]
    assert_same_direction(features(smooth_photos(), f"hf:{tmp_path / 'vit'}"), theirs)
    assert features([GREY[0], COLOUR[0]], f"hf:{tmp_path / 'vit'}@32").shape == (2, 16)
