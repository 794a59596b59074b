"""Datasets and predictions from CSV files and FANN's training data."""

import csv
import json
import struct
from pathlib import Path

import lmdb
import numpy as np
import pytest
from helpers import error_of, evaluate, lockstep, losses, predict, weights

CLEAN = "größe,b c,kind\n1.5,-2,cat\n0.001,40,dög\n3,0.25,cat\n"
INPUTS = [[1.5, -2], [np.float32(0.001), 40], [3, 0.25]]


def write(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def create(text, *options, name="set", kind="--csv"):
    return lockstep("data", "create", name, kind, write("my tablé.csv", text), *options).stderr


def info(name="set"):
    return json.loads(lockstep("data", "info", name, "--json").stdout)


def fields(message):
    """Protobuf's wire format: the values under each field's number."""
    found, at = {}, 0

    def varint():
        nonlocal at
        at += 1
        byte = message[at - 1]
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    while at < len(message):
        number, kind = divmod(varint(), 8)
        size = {0: 0, 2: None, 5: 4}[kind]
        size = varint() if size is None else size
        found.setdefault(number, []).append(message[at : at + size] if kind else varint())
        at += size
    return found


def records(name="set"):
    with lmdb.open(name, readonly=True, lock=False) as database, database.begin() as reader:
        return [fields(value) for _, value in reader.cursor()]


def contents(name="set"):
    """The inputs and the labels where Caffe looks for them, and the targets."""
    rows = records(name)

    def floats(number):
        return [np.frombuffer(b"".join(row.get(number, [])), "<f4").tolist() for row in rows]

    return floats(6), [row[5][0] for row in rows], floats(12)


def stored_format(name="set"):
    return fields(records(name)[0][15][0])[1][0]


SAVED = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r")[:-1],
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted commas": 'größe,b c,kind\n"1,5",-2,cat\n"0,001",40,dög\n3,"0,25",cat\n',
    "all quoted": '"größe","b c","kind"\n"1.5","-2","cat"\n"1e-3","40","dög"\n"3",".25","cat"',
    "titles": "Pets of 2026,,\n,,\nBy size\n\n" + CLEAN.replace("cat\n", "cat,,\n,,,\n \n"),
    "spaces": " größe , b c , kind\n+1.5 , -2. , cat\n1.0E-03, 4e+1, dög \n3, 0.25, cat\n",
    "aligned": 'größe  "b c" kind\n 1.5   -2    cat\n0.001  40    dög\n   3   0.25 cat\n',
    "pandas": ",größe,b c,kind\n0,1.5,-2,cat\n1,0.001,40,dög\n2,3,0.25,cat\n",
    "numpy": "# " + CLEAN,
}


@pytest.mark.parametrize("style", SAVED)
def test_a_table_as_people_save_it(style):
    assert "('kind') as 2 classes: cat, dög" in create(SAVED[style])
    assert contents() == (INPUTS, [0, 1, 0], [[], [], []])
    assert fields(records()[0][15][0])[8] == ["größe".encode(), b"b c"]


@pytest.mark.parametrize("top", ["", "My pets\n", "\ufeff"])
def test_without_a_header_no_row_is_lost(top):
    create(top + CLEAN.split("\n", 1)[1])
    assert contents()[:2] == (INPUTS, [0, 1, 0])


def test_headers_of_numbers():
    create("0,1,2,3\n.5,.5,.5,1\n", name="pandas")
    create("0,1,2,3\n4,5,6,7\n", name="counting")
    create("400,410,kind\n1,2,a\n3,4,b\n", "--label", "kind", name="spectra")
    assert [len(records(name)) for name in ("pandas", "counting", "spectra")] == [1, 2, 2]
    assert "if that is a header, give --label 'kind'" in create("4,5,kind\n" + "1,2,a\n" * 20)


def test_numbers_are_read_as_python_reads_them():
    random = np.random.RandomState(0)
    values = random.randn(400) * 10.0 ** random.randint(-30, 30, 400)
    values[::2] = random.randn(200) * 100
    styles = ["{}", "{:.18e}", "{:.3f}", "{:.8f}", "{:.16f}", "{:.40f}", "{:.0f}", "{:G}"]
    cells = [[style.format(value) for style in styles] for value in values.tolist()]
    expected = np.float32([list(map(float, row)) for row in cells]).tolist()
    text = "".join(";".join(row) + ";a\n" for row in cells)
    create(text)
    create(text.replace(".", ","), name="commas")
    assert contents()[0] == contents("commas")[0] == expected


def test_a_decimal_comma_may_come_late():
    create("1;2;a\n" * 3000 + "1,5;2;a\n")
    assert contents()[0][-1] == [1.5, 2]


@pytest.mark.parametrize(
    ("text", "options", "labels", "targets", "said"),
    [
        ("1,2\n3,0\n", [], [2, 0], [[2], [0]], "column 2 as classes numbered 0 to 2"),
        ("1,2\n3,0.5\n", [], None, [[2], [0.5]], "column 2 as a target"),
        ("1,2\n3,125000\n", [], None, [[2], [125000]], "as a target"),
        ("1,2\n3,0\n", ["--label", 1], [1, 3], [[], []], "column 1 as classes"),
        ("1,1\n3,-1.0\n", ["--label", 2], [1, 0], [[], []], "2 classes: -1, 1"),
        ("1,1\n3,0\n", ["--target", 2], [1, 0], [[1], [0]], "the classes that they mark"),
        ("1,1\n3,-1\n", ["--target", 2], None, [[1], [-1]], "1 target\n"),
        ("x,a,b\n1,-1,1\n3,1,-1\n", ["--target", "A,b"], [1, 0], [[-1, 1], [1, -1]], "mark"),
        ("1,0,1\n3,1,1\n", ["--target", "2-3"], None, [[0, 1], [1, 1]], "2 targets\n"),
        ("1,.5,b\n3,1,a\n", ["--target", 2, "--label", 3], [1, 0], [[0.5], [1]], "classes: a, b"),
    ],
)
def test_what_is_learned(text, options, labels, targets, said):
    assert said in create(text, *options)
    assert contents()[1:] == (labels or [0, 0], targets)
    found = info()
    assert (found["targets"], found["classes"]) == (len(targets[0]), max(labels or [-1]) + 1)
    assert stored_format() == (1 if labels else 2)


def test_ignored_columns_may_hold_anything():
    text = 'x,note,y,id\n1,"two\nlines, ""quoted""",a,7\n2,5" disk,b,8\n3,,a,9\n'
    create(text, "--ignore", "note,4")
    assert contents()[:2] == ([[1], [2], [3]], [0, 1, 0])
    write("bad.csv", text + "?,,b,9\n")
    assert "bad.csv:6: column 1 ('x') is '?'" in error_of(
        "data", "create", "bad", "--csv", "bad.csv", "--ignore", "note,4"
    )


def test_a_test_table_takes_the_training_tables_classes():
    create(CLEAN, name="train")
    create("1,2,dög\n", "--classes", "train")
    assert (contents()[1], info()["class_names"]) == ([1], ["cat", "dög"])
    write("t.csv", "1,2,eel\n")
    assert "t.csv:1: column 3 is 'eel'; expected one of the classes of train" in error_of(
        "data", "create", "bad", "--csv", "t.csv", "--classes", "train"
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,c\n1,2,x\n\n1,,x\n", [], "t.csv:4: column 2 ('b') is missing"),
        ("1,,x\n1,2,x\n3,4,y\n", [], "t.csv:1: column 2 is missing"),
        ("1,NA,0\n1,2,0\n3,4,1\n", [], "t.csv:1: column 2 is 'NA'; expected a number"),
        ("1,2,0\n3,4,1\n5,6\n", [], "t.csv:3: column 3 is missing"),
        ("1,2,0\n3,4,1\n5,6,7,8\n", [], "t.csv:3: the row has more cells than the 3"),
        ("a,b\n1,2,0\n3,4,1\n", [], "t.csv:1: column 3 is missing"),
        ("1,2,0\n3,4,1\n5,6,?\n", [], "t.csv:3: column 3 is '?'"),
        ("1,2,0\n3,4,1\n5,nan,1\n", [], "t.csv:3: column 2 is 'nan'"),
        ("1,2,0\n3,1e39,1\n", [], "within the range of 32-bit floats"),
        ("1,5;2,5;a\n1.000;2;b\n", [], "t.csv:2: column 1 is '1.000'; expected a number with ','"),
        ('1,2,a\n"1,000",2,b\n', [], "no mark between thousands"),
        ("1,cat\n2,Cat\n", [], "t.csv:2: the label 'Cat' differs only in letter case"),
        ('1,a\n2,"b\n3,c\n', [], "t.csv:2: a quote is never closed"),
        ("1,.5\n", ["--label", 2], "to learn its value, use --target"),
        (CLEAN, ["--label", "kidn"], "did you mean 'kind'?"),
        (CLEAN, ["--label", 3, "--ignore", "kind"], "column 3 ('kind') is given twice"),
        ("1\n2\n", [], "no column is left as an input"),
        ("a,b\n", [], "no rows of numbers"),
        ("", [], "no rows of numbers"),
        (CLEAN.encode("utf-16"), [], "save it as CSV in UTF-8"),
        (CLEAN.encode("cp1252"), [], "'d\\xf6g' has a name that is not UTF-8"),
    ],
    ids=range(21),
)
def test_a_bad_table(text, options, message):
    assert message in error_of("data", "create", "set", "--csv", write("t.csv", text), *options)
    assert list(Path().glob("set*")) == []


def test_fanns_training_data():
    create("\ufeff3 2 2\r\n1.5 -2\r\n-1 1\r\n1e-3\t40 1 -1\n\n3 .25\n-1 1", kind="--fann")
    assert contents() == (INPUTS, [1, 0, 1], [[-1, 1], [1, -1], [-1, 1]])
    create("2 1 1\n0\n-1\n1\n1\n", kind="--fann", name="values")
    assert (contents("values")[2], stored_format("values")) == ([[-1], [1]], 2)
    assert "2 samples, 1 target, 1 float32" in lockstep("data", "info", "values").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 1 1\n0\n1\n1\n", "x:5: cut short: it ends after 1 of its 2 samples"),
        ("1 1 1\n0\n.5\n1\n", "x:4: more numbers follow"),
        ("1 1 1\n0,5\n1\n", "x:2: '0,5' is not a number"),
        ("FANN_FLO_2.1\n", "x:1: expected the number of samples"),
    ],
)
def test_bad_fann_data(text, message):
    assert message in error_of("data", "create", "set", "--fann", write("x", text))
    assert list(Path().glob("set*")) == []


def test_a_damaged_target_is_noticed():
    create("1,0.3\n2,0.7\n")
    file = Path("set/data.mdb")
    file.write_bytes(file.read_bytes().replace(struct.pack("<f", 0.7), struct.pack("<f", 0.8)))
    assert "record 00000001 does not match its checksum" in error_of("data", "info", "set")


def make_model(table, *options, loss="softmax_cross_entropy", last="", outputs=3):
    """Returns the function that its layers compute, `last` aside, from raw rows."""
    create(table, *options)
    Path("job.yaml").write_text(f"""
model:
  input: [3]
  layers: [{{name: fc, type: linear, units: {outputs}}}, {last}]
  loss: {loss}
data: {{train: set, normalize: {{mean: [1, 2, 3], std: [2, 4, 8]}}}}
solver: {{batch_size: 2, steps: 1, lr: 0.1}}
run: {{dir: out, device: cpu}}
""")
    lockstep("train", "job.yaml")
    weight, bias = (weights("out")[f"fc.{name}"].astype(float) for name in ("weight", "bias"))
    return lambda rows: (np.asarray(rows) - [1, 2, 3]) / [2, 4, 8] @ weight.T + bias


def predicted_text(*arguments, **options):
    lockstep("predict", "out", *arguments, "--device", "cpu", "--output", "y.csv", **options)
    header, *rows = csv.reader(Path("y.csv").read_text().splitlines())
    return header, np.array(rows)


NAMED = "a,b,c,kind\n1,2,3,x\n4,5,7,y\n7,9,8,z\n"


@pytest.mark.parametrize("ranks", [None, 3])
def test_many_rows_keep_their_order(ranks):
    model = make_model(NAMED)
    rows = np.random.RandomState(0).randn(20_001, 3).round(4) * 5
    np.savetxt("x,1.csv", rows, "%.4f", ",")
    np.save("x.npy", (rows - [1, 2, 3]) / [2, 4, 8])
    logits = np.tile(model(rows), (2, 1))
    np.testing.assert_allclose(predict("out", "x,1.csv", "x.npy", ranks=ranks), logits, atol=1e-5)
    _, found = predicted_text("x,1.csv", "x.npy", ranks=ranks)
    assert found[:, 0].tolist() == [
        f"{x}[{i}]" for x in ("x,1.csv", "x.npy") for i in range(20_001)
    ]
    assert found[:, 1].tolist() == np.array(["x", "y", "z"])[logits.argmax(1)].tolist()
    chances = np.exp(logits.max(1)) / np.exp(logits).sum(1)
    np.testing.assert_allclose(found[:, 2].astype(float), chances, atol=6e-5)

    with Path("x,1.csv").open("a") as file:
        file.write("1,2,\n")
    before = Path("y.csv").read_bytes()
    assert "x,1.csv:20002: column 3 is missing" in error_of(
        "predict", "out", "x,1.csv", "--output", "y.csv", ranks=ranks
    )
    assert Path("y.csv").read_bytes() == before


def test_columns_are_found_by_name_or_refused():
    expected = make_model(NAMED)([[1, 2, 3], [4, 5, 7]])
    for text, options in (
        ("id;C;kind;a;b\nu;3;x;1;2\nv;7,0;y;4;5\n", []),
        ("a,b,c,kind\n1,2,3,\n4,5,7,\n", []),
        ("0,1,2,3\n1,4,5,7\n", ["--ignore", 1]),
    ):
        found = predict("out", write("x.csv", text), *options)
        np.testing.assert_allclose(found, expected, atol=1e-6)
    for text, message in (
        ("1,2,3,0\n", "it has 4 columns, but the model takes 3 inputs; leave out the label"),
        ("a,b,kind\n1,2,0\n", "it has no column 'c', which the model was trained on"),
        ("a,b,c,a\n1,2,3,4\n", "several columns are called 'a'"),
    ):
        assert message in error_of("predict", "out", write("x.csv", text))

    assert evaluate("out", "set")["samples"] == 3
    create(NAMED.replace("a,b", "b,a"), name="swapped")
    for command in (
        ["predict", "out", "swapped"],
        ["eval", "out", "--data", "swapped"],
        ["check", "job.yaml", "data.test=swapped"],
    ):
        assert "its input 1 is the column 'b', but the model's is 'a'" in error_of(*command)


@pytest.mark.parametrize(
    ("loss", "last", "heading"),
    [
        ("mse", "", "value"),
        ("binary_cross_entropy", "", "probability"),
        ("binary_cross_entropy", "{type: sigmoid}", "probability"),
    ],
)
def test_the_text_suits_the_loss(loss, last, heading):
    model = make_model("1,2,3,1,1\n4,5,6,0,1\n", "--target", "4,5", loss=loss, last=last, outputs=2)
    header, found = predicted_text(write("x.csv", "1,-9,3\n20,5,7\n"))
    expected = model([[1, -9, 3], [20, 5, 7]])
    expected = expected if loss == "mse" else 1 / (1 + np.exp(-expected))
    assert header == ["sample", heading + "1", heading + "2"]
    np.testing.assert_allclose(found[:, 1:].astype(float), expected, rtol=1e-5)


def test_a_model_knows_its_header_of_numbers():
    model = make_model(NAMED.replace("a,b,c", "400,410,420"), "--label", "kind")
    found = predict("out", write("x.csv", "400,410,420\n1,5,9\n"))
    np.testing.assert_allclose(found, model([[1, 5, 9]]), atol=1e-6)


def test_a_last_softmax_is_not_applied_twice():
    odds = np.exp(make_model(NAMED, last="{type: softmax}")([20, -9, 3]))
    _, found = predicted_text(write("x.csv", "20,-9,3\n"), "--top", 3)
    np.testing.assert_allclose(
        found[0, 2::2].astype(float), np.sort(odds)[::-1] / odds.sum(), atol=6e-5
    )


def test_other_targets_make_another_dataset():
    make_model("1,2,3,.5\n4,5,6,.7\n", loss="mse", outputs=1)
    create("1,2,3,.5\n4,5,6,.8\n", name="other")
    assert "other" in error_of("train", "job.yaml", "data.train=other", "solver.steps=2")


@pytest.mark.parametrize(
    ("ranks", "overrides"),
    [
        (None, ["solver.batch_size=all"]),
        (2, ["solver.batch_size=all", "solver.micro_batch_size=9"]),
    ],
)
def test_kept_rows_train_as_numpy_does(ranks, overrides):
    rows = np.random.RandomState(0).randn(50, 5).round(3)
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    make_model(text, "--target", "4-5", loss="mse", outputs=2)
    start = ["job.yaml", "model.weights=out/model.safetensors", "run.log_every=1"]
    lockstep("train", *start, *overrides, "solver.steps=3", "run.dir=all", ranks=ranks)
    x = np.c_[(rows[:, :3] - [1, 2, 3]) / [2, 4, 8], np.ones(50)]
    weight = np.c_[weights("out")["fc.weight"], weights("out")["fc.bias"]].astype(float)
    expected = []
    for _ in range(3):
        errors = x @ weight.T - rows[:, 3:]
        expected.append((errors**2).mean())
        weight -= 0.1 * 2 * errors.T @ x / errors.size
    assert losses("all") == pytest.approx(expected, rel=1e-5)

    # Shuffled, each epoch still meets every sample once, with its own targets.
    still = ["solver.lr=0", "solver.batch_size=10", "solver.steps=10", "run.dir=still"]
    lockstep("train", *start, *still, ranks=ranks)
    epochs = np.reshape(losses("still"), (2, 5))
    assert epochs.mean(1) == pytest.approx([expected[0]] * 2, rel=1e-5)
    assert epochs[0].tolist() != epochs[1].tolist()
