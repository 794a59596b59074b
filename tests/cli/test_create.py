"""data create, from folders, lists and CIFAR's batches."""

import json
from pathlib import Path

import lmdb
import numpy as np
import pytest
from helpers import datum, error_of, files_in, lockstep
from pictures import photo, save

NAMES = ["in/cat/a 1.jpg", "in/cat/deep/b,2.JPG", "in/dog/é.png"]


@pytest.fixture(autouse=True)
def _pictures(_in_empty_folder):
    for seed, name in enumerate(NAMES):
        save(photo(20, 30, seed), name, format="PNG" if name.endswith("png") else "JPEG")


def create(name, *options):
    lockstep("data", "create", name, *options)
    return json.loads(lockstep("data", "info", name, "--json").stdout)


def records(name):
    with lmdb.open(name, readonly=True, lock=False) as database, database.begin() as reader:
        return list(reader.cursor())


def test_a_folder_with_stray_files():
    clean = create("clean", "--folder", "in")
    assert (clean["class_names"], clean["label_counts"]) == (["cat", "dog"], {"0": 2, "1": 1})
    for (key, value), name in zip(records("clean"), NAMES, strict=True):
        assert key.decode().endswith(Path(name).name)
        assert Path(name).read_bytes() in value

    for stray in (
        ".DS_Store",
        "cat/Thumbs.db",
        "cat/._a 1.jpg",
        "README",
        "__MACOSX/x.jpg",
        ".git/a.png",
    ):
        Path("in", stray).parent.mkdir(exist_ok=True)
        Path("in", stray).write_bytes(b"\0\5\x16\7")
    create("strays", "--folder", "in/", "--threads", 3)
    assert records("strays") == records("clean")


def test_the_thread_count_changes_nothing():
    for i in range(300):
        save(photo(9 + i % 7, 12, i), f"in/{i % 3}/{i}.png")
    for threads in (1, 5):
        info = create(
            f"set{threads}",
            "--folder",
            "in",
            "--threads",
            threads,
            "--resize",
            "6x5",
            "--raw",
            "--grey",
        )
        assert (info["samples"], info["shape"]) == (303, [1, 6, 5])
    assert records("set1") == records("set5")


@pytest.mark.parametrize(
    "text",
    [
        "{0} 1\n{1} 0\n{2} 2\n",
        "\ufeff{0}\t1\r\n\r\n{1}\t0\r\n{2}\t2",
        'My pictures, 2026\n\npath,label\n{0},1,\n,,\n"{1}","0"\n{2}, 2.0\n',
        "Path;Label\r{0};1\r{1};0\r# the last\r{2};2\r",
    ],
    ids=range(4),
)
@pytest.mark.parametrize("start", ["beside", "here", "root", "windows"])
def test_a_list_as_people_save_it(text, start):
    names = NAMES if start == "here" else [name[3:] for name in NAMES]
    names = [name.replace("/", "\\") if start == "windows" else name for name in names]
    path = Path("list.txt" if start == "root" else "in/list.txt")
    path.write_bytes(text.format(*names).encode())
    create("set", "--list", path, *(["--root", "in"] if start == "root" else []))
    Path("plain").write_text("{} 1\n{} 0\n{} 2\n".format(*NAMES))
    create("expected", "--list", "plain")
    assert records("set") == records("expected")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "{0} 0\nin/cat/gone.jpg 1",
            "list:2: 'in/cat/gone.jpg 1' does not start with a file that exists",
        ),
        ("in/cat/gone.jpg 1\n{0} 0", "list:1: 'in/cat/gone.jpg 1' does not start"),
        ("{0} 0\n{2}", "list:2: the picture has no label"),
        ("{0} 0\n{2} -1", "list:2: the label is '-1'"),
        ("{0} 0\n{1} 1\n{2} l", "list:3: the label is 'l'"),
        ("{0},cat\n{2},Cat", "list:2: the label 'Cat' differs only in letter case"),
        ("{0},cat,0", "is several columns"),
        ("path label\n", "it lists no picture"),
        ("p\0a\0", "save it as UTF-8"),
    ],
)
def test_a_bad_list(text, message):
    Path("list").write_text(text.format(*NAMES))
    assert message in error_of("data", "create", "set", "--list", "list")


def test_one_class_map_serves_both_splits():
    create("train", "--folder", "in")
    save(photo(9, 9), "val/dog/1.jpg")
    Path("list").write_text("val/dog/1.jpg dog")
    for name, source in (("a", ["--folder", "val"]), ("b", ["--list", "list"])):
        info = create(name, *source, "--classes", "train")
        assert (info["class_names"], info["label_counts"]) == (["cat", "dog"], {"1": 1})
    save(photo(9, 9), "val/fox/1.jpg")
    error = error_of("data", "create", "c", "--folder", "val", "--classes", "train")
    assert "val: its class 'fox' is not among the classes of train" in error


def test_folders_that_are_not_a_dataset():
    before = files_in(".")
    assert "expected a subfolder per class" in error_of(
        "data", "create", "set", "--folder", "in/dog"
    )
    assert "absent: cannot open the folder" in error_of(
        "data", "create", "set", "--folder", "absent"
    )
    assert "Exactly 1 option" in error_of("data", "create", "set")
    assert files_in(".") == before
    save(photo(9, 9), "old/caf\udce9/1.jpg")
    assert "'caf\\xe9' has a name that is not UTF-8" in error_of(
        "data", "create", "set", "--folder", "old"
    )
    Path("in/cat/loop").symlink_to(".")
    assert "links back" in error_of("data", "create", "set", "--folder", "in")


@pytest.mark.parametrize("label_bytes", [1, 2])
def test_cifars_batches(label_bytes):
    images = np.random.RandomState(0).randint(256, size=(4, 3, 32, 32), dtype=np.uint8)
    rows = [bytes([19, i + 6][-label_bytes:]) + image.tobytes() for i, image in enumerate(images)]
    Path("1.bin").write_bytes(b"".join(rows[:3]))
    Path("2.bin").write_bytes(rows[3])
    assert create("set", "--cifar", "1.bin", "2.bin")["channel_order"] == "rgb"
    for i, (_, value) in enumerate(records("set")):
        assert value.startswith(datum(images[i], i + 6))
    Path("2.bin").write_bytes(b"\x80\2a pickle")
    assert "get the binary version" in error_of(
        "data", "create", "bad", "--cifar", "1.bin", "2.bin"
    )
