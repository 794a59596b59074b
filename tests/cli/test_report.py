import json
import shutil
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from helpers import error_of, files_in, lockstep, metrics, predict, random_samples, train

USES = ["computing", "data_wait", "rank_wait", "evaluating", "saving"]


class Page(HTMLParser):
    """The tables' rows and the curves' points, under the heading that they follow."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), set(), ""
        self.rows, self.curves = {"": []}, {}
        self.heading, self.within = "", None
        self.source = Path(path).read_text()
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes |= {name for name, _ in attributes}
        if tag in ("h3", "td", "th"):
            self.within = tag
        if tag == "tr":
            self.rows.setdefault(self.heading, []).append([])
        elif tag in ("td", "th"):
            self.rows[self.heading][-1].append("")
        elif tag == "polyline":
            points = [point.split(",") for point in dict(attributes)["points"].split()]
            self.curves.setdefault(self.heading, []).append(np.array(points, float))

    def handle_endtag(self, tag):
        if tag in ("h3", "table"):
            self.within = None

    def handle_data(self, data):
        self.text += data
        if self.within == "h3":
            self.heading = data
        elif self.within:
            self.rows[self.heading][-1][-1] += data.strip("\n")

    def table(self, heading=""):
        names, *rows = ([cell.strip() for cell in row] for row in self.rows[heading])
        return [dict(zip(names, row, strict=True)) for row in rows]


def report(*folders):
    path = lockstep("report", *folders).stdout.removeprefix("Report: ").rstrip("\n")
    page = Page(path)
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert not any(name == "src" or name.startswith("on") for name in page.attributes)
    assert "http" not in page.source.replace("http-equiv", "")
    assert all(np.isfinite(curve).all() for curves in page.curves.values() for curve in curves)
    return page


def make_run(folder, lines, **records):
    Path(folder).mkdir(parents=True)
    Path(folder, "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    Path(folder, "config.yaml").write_text("solver: {lr: 1}")
    for name, record in records.items():
        Path(folder, f"{name}.json").write_text(json.dumps(record))


def evaluation(step, top1):
    return {"step": step, "split": "test", "loss": 1, "top1": top1}


@pytest.mark.usefixtures("job")
def test_a_report_shows_what_the_run_did():
    train("run.eval_every=4", ranks=2)
    page = report("out")
    (summary,) = page.table()
    final = metrics("out", "test")[-1]
    assert [summary[key] for key in ("Run", "State", "Steps", "Ranks")] == [
        "out",
        "done",
        "12",
        "2",
    ]
    assert summary["Top-1"] == f"{final['top1']:.2%}"
    assert float(summary["Test loss"]) == pytest.approx(final["loss"], abs=1e-3)

    training, test = page.curves["Loss"]
    losses = [entry["loss"] for entry in metrics("out", "train")]
    assert np.corrcoef(training[:, 1], losses)[0, 1] < -0.999
    assert list(test[:, 0]) == list(training[3::4, 0])
    assert {"Test accuracy", "Learning rate"} < set(page.curves)

    pairs = Counter(
        zip(random_samples(21, seed=2)[1], predict("out", "test").argmax(1), strict=True)
    )
    counts = json.loads(Path("out/confusions.json").read_text())["counts"]
    assert {(label, guess): count for label, guess, count in counts} == pairs
    matrix = np.array([[pairs[label, guess] for guess in range(6)] for label in range(6)])
    shown = [[int(cell or 0) for cell in row[1:]] for row in page.rows["Confusion matrix"][1:]]
    assert shown == matrix.tolist()
    accuracies = [f"{share:.1%}" for share in matrix.diagonal() / matrix.sum(1)]
    assert [row["Accuracy"] for row in page.table("Accuracy by class")] == accuracies

    ranks = json.loads(Path("out/times.json").read_text())["ranks"]
    assert all(rank[use] > 0 for rank in ranks for use in USES)
    waits = [f"{rank['rank_wait'] / sum(rank[use] for use in USES):.1%}" for rank in ranks]
    assert [row["Waiting for other ranks"] for row in page.table("Where the time went")][
        1:
    ] == waits


@pytest.mark.usefixtures("job")
def test_a_folder_of_runs_in_every_state():
    train("run.dir=all/good")
    train("run.dir=all/wild", "solver.lr=1e30", status=1)
    train("run.dir=all/untrained", "solver.steps=0", "data.test=null")
    shutil.copytree("all/good", "all/deeper/old")
    for path in [*Path("all/deeper/old").glob("*.json"), Path("all/deeper/old/config.yaml")]:
        path.unlink()
    Path("all/deeper/old/metrics.jsonl").write_text(
        '{"step":1,"split":"train","loss":2}\r\n\r\n{"step":2,"split":"test","loss":null,"top1":0}\n{"st'
    )
    Path("all/notes").mkdir()
    page = report("all")
    assert [(row["Run"], row["State"], row["solver.lr"]) for row in page.table()] == [
        ("good", "done", "0.02"),
        ("deeper/old", "\N{EN DASH}", "\N{EN DASH}"),
        ("untrained", "done", "0.02"),
        ("wild", "diverged", "1.0e+30"),
    ]
    assert len(page.curves["Training loss"]) == 3
    assert "no record of where the time went" in page.text
    for name in ("wild", "untrained", "deeper/old"):
        assert report(f"all/{name}/").table()[0]["Run"] == f"all/{name}"


@pytest.mark.usefixtures("job")
def test_regression_has_no_accuracy():
    Path("rows.csv").write_text("x,y\n" + "".join(f"{i / 7},{i / 3}\n" for i in range(9)))
    lockstep("data", "create", "rows", "--csv", "rows.csv", "--target", "y")
    model = "model={input: [1], layers: [{type: linear, units: 1}], loss: mse}"
    train(model, "data={train: rows, test: rows}")
    assert [set(entry) for entry in metrics("out", "test")] == [
        {"step", "split", "samples", "loss"}
    ]
    page = report("out")
    assert "Test loss" in page.table()[0]
    assert "Top-1" not in page.text
    assert "by class" not in page.text


def test_names_stay_text():
    names = ["<script>alert(1)</script>", "' onclick='x", '"><img src=x>', "&lt;é{}"]
    folder = "<b>'run\" onload=x"
    counts = [[label, guess, 1] for label in range(4) for guess in range(4)]
    times = {
        "first_step": 1,
        "last_step": 1,
        "ranks": [{"host": names[0]} | dict.fromkeys(USES, 1)],
    }
    confusions = {"step": 1, "classes": names, "counts": counts}
    make_run(folder, [evaluation(1, 0.25)], confusions=confusions, times=times)
    make_run("other", [evaluation(1, 0)])
    Path(folder, "config.yaml").write_text("solver: {lr: </pre><b>, <b>: 1}")
    page = report(folder, "other", "--output", "new/page.html")
    assert "b" not in page.tags
    assert page.table()[0]["Run"] == folder
    assert [row["Class"] for row in page.table("Accuracy by class")] == names
    assert page.rows["Confusion matrix"][0][1:] == names


def test_a_large_run_makes_a_small_page():
    steps = 50_000
    lines = [{"step": step, "split": "train", "loss": 1 / step} for step in range(1, steps + 1)]
    counts = [[label, label, 40] for label in range(1000)]
    counts += [[label, (label + i) % 1000, 1] for label in range(1000) for i in range(1, 11)]
    ranks = [{"host": "node"} | dict.fromkeys(USES, 2) for _ in range(512)]
    ranks[300]["rank_wait"] = 0
    make_run(
        "big",
        [*lines, evaluation(steps, 0.8)],
        confusions={"step": steps, "classes": [], "counts": [*counts, [777, 5, 30]]},
        times={"first_step": 1, "last_step": steps, "ranks": ranks},
    )
    page = report("big")
    assert len(page.source) < 300_000
    assert page.table("Accuracy by class")[0]["Class"] == "777"
    assert page.rows["Commonest confusions"][1] == ["777", "5", "30", "37.5%"]
    assert page.table("Where the time went")[1]["Rank"] == "300 on node"


def test_a_sweep_lists_all_and_draws_the_best():
    for i in range(30):
        make_run(f"sweep/{i}", [evaluation(1, i / 100)])
    page = report("sweep", "sweep/3")
    assert [row["Run"] for row in page.table()] == [f"sweep/{i}" for i in reversed(range(30))]
    assert len(page.curves["Test accuracy, top-1"]) == 10


def test_mistakes_write_nothing():
    make_run("run", [evaluation(1, 0.5)])
    Path("empty").mkdir()
    before = files_in(".")
    assert "empty: no metrics.jsonl" in error_of("report", "run", "empty")
    assert "absent: cannot open" in error_of("report", "absent")
    assert "may not replace" in error_of("report", "run", "--output", "run/metrics.jsonl")
    assert "must name a file" in error_of("report", "run", "--output", "empty")
    assert files_in(".") == before
