"""Text files as editors and spreadsheets save them, and databases that are not sound LMDBs."""

import json
import os
from pathlib import Path

import pytest
from helpers import CONFIG, datum, error_of, lockstep, make_caffe_dataset, random_samples, train
from pictures import photo, save

EDITORS = {
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "untidy": lambda text: ("\n \n" + text.replace("\n", " \t\n\n")).rstrip().encode(),
}
ODD = "mes données 猫🐈"


@pytest.mark.usefixtures("job")
def test_a_config_as_people_save_it():
    Path("train").rename(ODD)
    clean = CONFIG.replace("train: train", f"train: {ODD}").replace("steps: 12", "steps: 0")
    typed = clean
    for old, new in (("0.02", "2E-2"), ("relu", "ReLU"), ("cpu", "CPU"), ("1e-3", "'0.001'")):
        typed = typed.replace(old, new)

    def resolved(contents):
        Path("job.yaml").write_bytes(contents)
        train()
        return Path("out").rename(f"out{len(contents)}{contents[0]}").joinpath("config.yaml")

    expected = resolved(clean.encode()).read_text()
    assert ODD in expected
    for editor in EDITORS.values():
        assert resolved(editor("---\n# Modèle\n" + typed)).read_text() == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  lr:", "\u00a0\u00a0lr:", "job.yaml:18:1: a non-breaking space"),
        ("lr: ", "lr:\u00a0", "job.yaml:18:6: a non-breaking space"),
        ("0.02", "0,02", "job.yaml:18:3: solver: 'lr' must be a number from 0, but is '0,02'"),
        ("lr: 0.02", "lr = 0.02", "not valid YAML"),
        ("lr:", "LR:", "job.yaml:18:3: solver: unknown key 'LR' (did you mean 'lr'?)"),
        ("model:", "PK\3\4\0", "job.yaml: it is not text"),
    ],
    ids=range(6),
)
def test_a_mistyped_config(old, new, message):
    Path("job.yaml").write_bytes(CONFIG.replace(old, new).encode())
    assert message in error_of("check", "job.yaml")


@pytest.mark.usefixtures("job")
def test_a_cluster_file_as_people_save_it():
    text = f"slurm:\n  nodes: 2\ntime_limit: 4H\nenvironment:\n  DATA: {ODD}\n"

    def script(contents):
        Path("my cluster.yaml").write_bytes(contents)
        return lockstep("launch", "job.yaml", "--cluster", "my cluster.yaml", "--dry-run").stdout

    expected = script(text.replace("4H", "4h").encode())
    assert ODD in expected
    for editor in EDITORS.values():
        assert script(editor(text)) == expected


@pytest.mark.parametrize("editor", EDITORS)
def test_lists_and_class_names_as_people_save_them(editor):
    for name in ("a", ODD):
        save(photo(9, 9), f"{name}.png")
    Path("list.csv").write_bytes(EDITORS[editor](f"File;Class\na.png;1\n;\n{ODD}.png;2\n"))
    Path("names.csv").write_bytes(
        EDITORS[editor](f'Class,\n"a ""b"", c",\n,\n"eel, big",\n{ODD},\n')
    )
    lockstep("data", "create", "set", "--list", "list.csv", "--classes", "names.csv")
    info = json.loads(lockstep("data", "info", "set", "--json").stdout)
    assert info["class_names"] == ['a "b", c', "eel, big", ODD]
    assert info["label_counts"] == {"1": 1, "2": 1}


def test_class_names_of_punctuation_and_in_an_old_encoding():
    save(photo(9, 9), "in/a/1.png")
    Path("names").write_text(',\n"\n;\na\n')
    lockstep("data", "create", "marks", "--folder", "in", "--classes", "names")
    assert json.loads(lockstep("data", "info", "marks", "--json").stdout)["label_counts"] == {
        "3": 1
    }
    Path("names").write_bytes("a\ncafé\n".encode("cp1252"))
    error = error_of("data", "create", "set", "--folder", "in", "--classes", "names")
    assert "names:2: 'caf\\xe9' is not UTF-8" in error


@pytest.mark.parametrize("side", [8, 64])  # The larger records lie on pages of their own.
def test_a_half_copied_lmdb(side):
    make_caffe_dataset("set", map(datum, *random_samples(60, seed=1, shape=(3, side, side))))
    file = Path("set/data.mdb")
    whole = file.read_bytes()
    for kept in (0, 100, 4096, 8192, len(whole) // 8192 * 4096, len(whole) - 4096, len(whole) - 1):
        file.write_bytes(whole[:kept])
        assert "copy or create it again" in error_of("data", "info", "set")
    file.write_bytes(whole[: len(whole) // 2])
    os.truncate(file, len(whole))  # Some copiers set the length first.
    assert "damaged" in error_of("data", "info", "set")


@pytest.mark.usefixtures("job")
def test_a_leveldb_is_named_wherever_a_dataset_is_opened():
    train("solver.steps=0")
    Path("old").mkdir()
    for name in ("CURRENT", "MANIFEST-000002", "000005.ldb", "LOCK"):
        Path("old", name).write_text("MANIFEST-000002\n")
    for command in (
        ["train", "job.yaml", "data.train=old", "run.dir=other"],
        ["check", "job.yaml", "data.test=old"],
        ["eval", "out", "--data", "old"],
        ["predict", "out", "old"],
        ["predict", "out", "test", "--classes", "old"],
        ["data", "info", "old"],
    ):
        error = error_of(*command)
        assert "old: it is a LevelDB" in error
        assert "--backend=lmdb" in error
