"""Decoding, resizing and channel order, against Pillow."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import datum, error_of, lockstep, make_caffe_dataset, varint
from pictures import make_mirror, photo, planes, resized_and_cropped, save
from PIL import Image, ImageOps


def assert_within(found, expected, levels):
    assert np.abs(found - np.asarray(expected)).max() <= levels


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_every_kind_of_file_reads_as_a_viewer_shows_it(mode):
    picture = photo(18, 21)
    grey16 = np.asarray(picture.convert("L")).astype(np.uint16) * 257
    clear = picture.copy()
    clear.putalpha(photo(18, 21, seed=1).convert("L"))
    files = [
        save(picture, "plain.jpg"),
        save(picture, "full.jpg", subsampling=0),
        save(picture, "progressive.jpg", progressive=True),
        save(picture.convert("L"), "grey.jpg"),
        save(picture.convert("CMYK"), "inks.jpg"),
        save(picture, "misnamed.JPEG", format="PNG"),
        save(picture, "nameless", format="JPEG"),
        save(picture.quantize(16), "palette.png"),
        save(picture.quantize(16), "keyed.png", transparency=3),
        save(picture.convert("1"), "bits.png"),
        save(clear, "alpha.png"),
        save(clear.convert("LA"), "grey-alpha.png"),
    ]
    Path("unended.jpg").write_bytes(Path("plain.jpg").read_bytes()[:-2])
    save(Image.fromarray(grey16), "deep.png")

    def shown(path):
        with Image.open(path) as file:
            if file.format == "JPEG":
                file.draft(mode, None)
            white = Image.new("RGBA", file.size, "white")
            return planes(Image.alpha_composite(white, file.convert("RGBA")).convert(mode))

    expected = [*map(shown, [*files, "plain.jpg"]), planes(picture.convert("L").convert(mode))]
    see = make_mirror((len(mode), 18, 21))
    assert_within(see(*files, "unended.jpg", "deep.png"), expected, 1)


def test_an_interlaced_png():
    pixels = np.asarray(photo(19, 9))
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [row for y, x, dy, dx in passes for row in pixels[y::dy, x::dx]]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 9, 19, 8, 2, 0, 0, 1),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    body = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(body))
    assert_within(make_mirror((3, 9, 9))("a.png"), [planes(pixels[5:14])], 0)


@pytest.mark.parametrize(("size", "levels"), [((24, 37), 0), ((61, 50), 1), ((803, 517), 6)])
def test_exif_orientation_with_cropping_and_shrinking(size, levels):
    # At the largest size the decoder shrinks first, which Pillow does not.
    files = [
        save(photo(*size), f"{orientation}.{ending}", exif=turned(orientation))
        for orientation in range(1, 9)
        for ending in ("jpg", "png")
    ]
    upright = [ImageOps.exif_transpose(Image.open(io.BytesIO(Path(f).read_bytes()))) for f in files]
    see = make_mirror((3, 17, 14), "data.resize=24")
    assert_within(see(*files), [resized_and_cropped(one, 24, 17, 14) for one in upright], levels)


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_resizing_is_antialiased_as_torchvisions(interpolation):
    random = np.random.RandomState(1)
    sizes = [(1, 1), (3, 400), (19, 19), (20, 33), *random.randint(2, 200, size=(25, 2))]
    # Mid-range noise, so that the cubic never overshoots between Pillow's two passes.
    noise = [random.randint(64, 192, size=(*size, 3), dtype=np.uint8) for size in sizes]
    pictures = list(map(Image.fromarray, noise))
    files = [save(picture, f"{i}.png") for i, picture in enumerate(pictures)]
    see = make_mirror((3, 16, 13), "data.resize=19", f"data.interpolation={interpolation}")
    resample = Image.Resampling[interpolation.upper()]
    assert_within(see(*files), [resized_and_cropped(p, 19, 16, 13, resample) for p in pictures], 1)


def test_creating_and_predicting_share_one_path():
    files = [save(photo(40 + i, 55 - 9 * i, i), f"in/a/{i}.jpg", exif=turned(6)) for i in range(3)]
    see = make_mirror((3, 14, 14), "data.resize=16")
    expected = see(*files)
    for name, options, levels in [
        ("kept", [], 0),
        ("raw", ["--raw"], 0),
        ("small", ["--raw", "--resize", 16], 1),
    ]:
        lockstep("data", "create", name, "--folder", "in", *options)
        assert_within(see(name), expected, levels)
    lockstep("data", "create", "again", "--folder", "in", "--resize", 16, "--quality", 100)
    assert np.abs(see("again") - expected).mean() < 12  # JPEG halves the colours' resolution.


def cut(data, share):
    return data[: int(len(data) * share)]


def encoded(picture, kind, **options):
    stream = io.BytesIO()
    picture.save(stream, kind, **options)
    return stream.getvalue()


JPEG = encoded(photo(64, 64), "JPEG")
FRAME = JPEG.index(b"\xff\xc0") + 5


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (cut(JPEG, 0.8), "is a broken JPEG"),
        (cut(JPEG, 0.1), "is a broken JPEG"),
        (cut(encoded(photo(64, 64), "JPEG", progressive=True), 0.8), "is a broken JPEG"),
        (cut(encoded(photo(64, 64), "PNG"), 0.5), "is a broken PNG: it is cut short"),
        (JPEG[:FRAME] + b"\xf0\0\xf0\0" + JPEG[FRAME + 4 :], "is 61440x61440, more than the limit"),
        (encoded(photo(9, 9), "GIF"), "is a GIF picture; convert it"),
        (b"<html>404", "is not a JPEG or PNG picture"),
        (b"", "is empty"),
    ],
    ids=range(8),
)
def test_a_broken_picture_is_named(data, reason):
    save(photo(9, 9), "in/a/good.jpg")
    Path("in/a/bad.jpg").write_bytes(data)
    create = ["data", "create", "set", "--folder", "in"]
    assert f"in/a/bad.jpg: it {reason}" in error_of(*create)
    assert list(Path().glob("set*")) == []
    result = lockstep(*create, "--skip-broken")
    assert result.stdout == "set: 1 sample\n"
    assert "bad.jpg" in result.stderr
    make_mirror((3, 8, 8))
    assert f"in/a/bad.jpg: it {reason}" in error_of("predict", "mirror", "in", "--output", "x.npy")
    assert list(Path().glob("x.npy*")) == []


def test_a_jpeg_without_tables_owes_nothing_to_the_file_before_it():
    Path("plain.jpg").write_bytes(JPEG)
    Path("bare.jpg").write_bytes(JPEG[: JPEG.index(b"\xff\xc4")] + JPEG[JPEG.index(b"\xff\xda") :])
    save(photo(64, 64, seed=5), "other.jpg", optimize=True)
    plain, _, bare = make_mirror((3, 8, 8))("plain.jpg", "other.jpg", "bare.jpg")
    assert_within(bare, plain, 0)


def mean_file(path, mean):
    sizes = b"".join(varint(i + 1 << 3) + varint(size) for i, size in enumerate((1, *mean.shape)))
    Path(path).write_bytes(sizes + b"\x2a" + varint(mean.nbytes) + mean.tobytes())


@pytest.mark.parametrize("order", ["auto", "rgb"])
@pytest.mark.parametrize("source", ["raw", "encoded"])
def test_caffes_databases_and_mean_files(source, order):
    picture = photo(12, 12)
    bgr = planes(picture)[::-1]
    png = Path(save(picture, "a.png")).read_bytes()
    make_caffe_dataset("raw", [datum(bgr.astype(np.uint8), 0)], key=b"%08d_a.png")
    make_caffe_dataset("encoded", [b"\x22" + varint(len(png)) + png + b"\x28\0\x38\1"])
    mean = np.random.RandomState(0).uniform(0, 255, bgr.shape).astype(np.float32)
    mean_file("mean.binaryproto", mean)
    settings = [f"data.train={source}", f"data.channel_order={order}", "data.resize=12"]
    see = make_mirror((3, 8, 7), *settings, "data.normalize.mean_file=mean.binaryproto")
    Path("mean.binaryproto").unlink()  # The model carries it.

    expected = (bgr - mean)[:, 2:10, 2:9]
    assert_within(
        see("raw", "encoded", "a.png"), [expected[::-1] if order == "rgb" else expected] * 3, 1e-4
    )


def test_a_bad_mean_file():
    make_mirror((3, 2, 2))
    train = ["train", "mirror.yaml", "run.dir=other", "data.normalize.mean_file=mean"]
    Path("mean").write_text("104 117 123")
    assert "mean: not one of Caffe's mean files" in error_of(*train)
    mean_file("mean", np.zeros((1, 4, 4), np.float32))
    assert "its mean is 1x4x4, but model.input is 3x2x2" in error_of(*train)
