"""Image files as people really have them."""

import os
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clsp_plugin import ClspError, Extractor, extract_features, hookimpl
from clsp_plugin._data import photos
from clsp_plugin._data.images import Images
from clsp_plugin._util.cache import digest

RANDOM = np.random.default_rng(0)
COLOUR = RANDOM.integers(0, 256, (12, 10, 3), dtype=np.uint8)
GREY = COLOUR[..., 0].copy()
ALPHA = RANDOM.integers(0, 256, GREY.shape, dtype=np.uint8)
MEANS = Extractor("means", lambda: lambda batch: np.array([[x.mean(), 1] for x in batch]))

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def extractors(add_plugin):
    class Plugin:
        @hookimpl
        def register_extractors(self):
            return {"means": lambda _: MEANS, "never": lambda _: Extractor("never", pytest.fail)}

    add_plugin("photos", Plugin())


@pytest.fixture
def saved(tmp_path):
    def save(image, name, **options):
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(tmp_path / name, **options)
        return tmp_path / name

    return save


def read(file):
    return Images([file])[0]


def palette():
    image = Image.frombytes("P", (10, 12), bytes(range(120)))
    image.putpalette(COLOUR.tobytes())
    return image


def sixteen_bits(mode, order):
    return Image.frombytes(mode, (10, 12), (GREY.astype(int) * 257).astype(order).tobytes())


def smooth(size):
    return Image.fromarray(COLOUR[:4, :4]).resize(size, Image.Resampling.BICUBIC)


FORMS = {
    "grey.png": (GREY, GREY, {}),
    "grey-alpha.png": (GREY, np.dstack([GREY, ALPHA]), {}),
    "alpha.png": (COLOUR, np.dstack([COLOUR, ALPHA]), {}),
    "alpha.tif": (COLOUR, np.dstack([COLOUR, ALPHA]), {}),
    "colour-key.png": (COLOUR, COLOUR, {"transparency": tuple(COLOUR[0, 0].tolist())}),
    "palette.png": (COLOUR, palette(), {}),
    "palette-one-clear.png": (COLOUR, palette(), {"transparency": 3}),
    "palette-half-clear.png": (COLOUR, palette(), {"transparency": ALPHA.tobytes()}),
    "palette.gif": (COLOUR, palette(), {"transparency": 3}),
    "cmyk.tif": (COLOUR, Image.fromarray(COLOUR).convert("CMYK"), {}),
    "bits.png": ((GREY > 127) * 255, GREY > 127, {}),
    "16.png": (GREY, sixteen_bits("I;16", "<u2"), {}),
    "16-dark.png": (GREY * 0, GREY.astype(np.uint16) // 2, {}),
    "16-little.tif": (GREY, sixteen_bits("I;16", "<u2"), {}),
    "16-big.tif": (GREY, sixteen_bits("I;16B", ">u2"), {}),
    "8-in-32.tif": (GREY, GREY.astype(np.int32), {}),
    "16-in-32.tif": (GREY, GREY.astype(np.int32) * 257, {}),
    "unit-floats.tif": (GREY, GREY.astype(np.float32) / 255, {}),
    "floats.tif": (GREY, GREY.astype(np.float32), {}),
    "really-a-png.jpg": (COLOUR, COLOUR, {"format": "PNG"}),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_gives_the_pixels_of_the_clean_image(saved, name):
    clean, image, options = FORMS[name]
    file = saved(image, name, **options)
    assert read(file).dtype == np.uint8
    assert np.array_equal(read(file), clean)
    assert np.array_equal(
        Images([file]).thumbnail(0, 64), Image.fromarray(read(file)).convert("RGB")
    )


def test_a_cmyk_jpeg_is_not_inverted(saved):
    clean = smooth((64, 64))
    pixels = read(saved(clean.convert("CMYK"), "print.jpg", quality=100))
    assert np.abs(pixels - np.asarray(clean, int)).max() <= 3


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0)])
def test_a_drawing_on_a_clear_ground_is_not_blank(saved, ink, ground):
    drawn = GREY > 127
    layers = np.dstack([np.full_like(COLOUR, ink), drawn * np.uint8(255)])
    assert np.array_equal(read(saved(layers, "sketch.png"))[..., 0], np.where(drawn, ink, ground))


# How a camera stores the upright picture, for each value of the orientation tag.
STORED = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: lambda x: x.swapaxes(0, 1),
    6: np.rot90,
    7: lambda x: np.rot90(x, 2).swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("name", ["a.png", "a.tif", "packed.tif", "grey.tif", "a.webp", "a.jpg"])
def test_a_turned_photo_comes_upright(saved, name, orientation):
    clean = np.asarray(smooth((48, 32)).convert("L" if "grey" in name else "RGB"))
    options = {
        "a.jpg": {"quality": 100, "subsampling": 0},
        "a.webp": {"lossless": True},
        "packed.tif": {"compression": "tiff_lzw"},
    }.get(name, {})
    file = saved(STORED[orientation](clean).copy(), name, exif=exif(orientation), **options)
    assert np.abs(read(file) - clean.astype(int)).max() <= (4 if name == "a.jpg" else 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("tags", [b"Exif\0\0nonsense", exif(0), exif(9)])
def test_broken_metadata_does_not_cost_the_picture(saved, tags):
    assert np.array_equal(read(saved(COLOUR, "a.png", exif=tags)), COLOUR)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_photo_is_turned_though_another_tag_is_damaged(saved, name):
    # The orientation, then a resolution that is text, which Pillow can read but not write.
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    tags = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    expected = np.rot90(read(saved(COLOUR, name)), -1)
    assert np.array_equal(read(saved(COLOUR, name, exif=tags)), expected)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_the_callers_image_is_turned_once_and_left_as_it_was(saved, name):
    file = saved(STORED[6](COLOUR).copy(), name, exif=exif(6))
    with file.open("rb") as stream, Image.open(stream) as image:
        before = np.array(image), dict(image.getexif())
        assert np.array_equal(photos.from_pil(image), COLOUR)
        assert np.array_equal(image, before[0])
        assert dict(image.getexif()) == before[1]


def claiming(file, side):
    """Make the header of a PNG claim another size."""
    data = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    file.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    return file


def halved(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    return file


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("some_missing", [False, True])
def test_every_bad_file_is_listed_before_the_model_loads(tmp_path, saved, some_missing):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    reasons = {
        tmp_path / "empty.jpg": "not an image",
        tmp_path / "page.jpg": "not an image",
        saved(COLOUR, "program.eps"): "not an image",
        halved(saved(smooth((300, 300)), "cut.jpg")): "damaged",
        halved(saved(smooth((300, 300)), "cut-progressive.jpg", progressive=True)): "damaged",
        halved(saved(smooth((300, 300)), "cut.png")): "damaged",
        claiming(saved(GREY, "big.png"), 12_500): "larger than the limit of 150,000,000 pixels",
        claiming(saved(GREY, "bomb.png"), 10**6): "larger than the limit of 150,000,000 pixels",
        saved(GREY.astype(np.float32) - 500, "signed.tif"): "its values run from -",
        saved(GREY.astype(np.int32) << 20, "wide.tif"): "its values run from",
        saved(np.full((4, 4), np.nan, np.float32), "nan.tif"): "its values run from nan",
    }
    if some_missing:
        reasons |= {tmp_path / "gone.png": "no such file", tmp_path: "not a file"}
    with pytest.raises(ClspError, match=f"Cannot use {len(reasons)} of the images") as caught:
        extract_features([saved(COLOUR, "good.png"), *reasons], extractor="never")
    for row, (file, reason) in enumerate(reasons.items(), 1):
        assert f"{file} (row {row}): {reason}" in str(caught.value)


def test_the_limit_holds_when_a_script_lifts_pillows(saved, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    with pytest.raises(ClspError, match=r"row 0 \(.*bomb.png\): larger than the limit"):
        read(claiming(saved(GREY, "bomb.png"), 10**6))


def test_a_huge_file_is_refused_unread(saved):
    os.truncate(file := saved(GREY, "film.png"), photos.MAX_BYTES + 1)
    with pytest.raises(ClspError, match="limit of 2,000,000,000 bytes"):
        extract_features([file], extractor="means")


def test_a_long_list_goes_to_a_file_in_full(tmp_path):
    with pytest.raises(ClspError, match="and 480 more") as caught:
        extract_features([tmp_path / f"{i}.png" for i in range(500)], extractor="means")
    listed = Path(re.search("all listed in (.*)", str(caught.value))[1]).read_text()
    assert listed.count("no such file") == 500


def test_only_new_files_are_decoded(saved, monkeypatch):
    files = [saved(COLOUR + i, f"{i}.png") for i in range(4)]
    extract_features(files[:3], extractor="means")
    opened, real = set(), Image.open
    monkeypatch.setattr(Image, "open", lambda stream: opened.add(stream.name) or real(stream))
    extract_features(files, extractor="means")
    assert opened == {str(files[3])}


def test_a_file_is_known_by_its_bytes(saved):
    file = saved(COLOUR, "a.png")
    assert Images(np.array([str(file)])).keys == [digest(file.read_bytes())]
    assert Images([COLOUR, file]).keys == [digest(COLOUR), digest(file.read_bytes())]


def test_thumbnails_are_small_upright_and_in_colour(saved):
    clean = smooth((1600, 1200))
    turned = saved(np.rot90(np.asarray(clean)).copy(), "big.jpg", exif=exif(6))
    images = Images([turned, np.asarray(clean), GREY, np.zeros((1, 900), np.uint8)])
    small = [images.thumbnail(row, 80) for row in range(4)]
    assert [image.size for image in small] == [(80, 60), (80, 60), (10, 12), (80, 1)]
    assert {image.mode for image in small} == {"RGB"}
    assert np.abs(np.asarray(small[0], int) - np.asarray(small[1])).mean() < 2
    assert images.decode(0, 80).shape == (150, 200, 3)


@pytest.mark.slow
@pytest.mark.versions
@pytest.mark.parametrize("resize", [[24], [24, 30]])
def test_shrinking_ahead_changes_no_input_of_the_network(resize):
    import torch

    from clsp_plugin._builtin.extractors.preprocessing import IMAGENET, Preprocessing

    steps, cpu = Preprocessing(resize, [20, 20], *IMAGENET).for_files(), torch.device("cpu")
    shapes = [(90, 131, 3), (200, 61), (30, 30, 3), (50, 4000, 3)]
    images = [RANDOM.integers(0, 256, shape, dtype=np.uint8) for shape in shapes]
    shrunk = [steps.shrink(image) for image in images]
    assert (shrunk[0].size < images[0].size) == (torch.__version__ >= "2.1")
    assert torch.equal(steps(shrunk, cpu)[0], steps(images, cpu)[0])


def test_a_jpeg_that_is_broken_only_inside_is_still_named(saved):
    data = (file := saved(smooth((300, 300)), "inside.jpg")).read_bytes()
    table = data.index(b"\xff\xc4") + 5
    file.write_bytes(data[:table] + b"\xff" * 16 + data[table + 16 :])
    with pytest.raises(ClspError, match=r"row 0 \(.*inside.jpg\): damaged"):
        extract_features([file], extractor="means")
