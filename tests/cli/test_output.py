import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT, command, lockstep, train

pytestmark = pytest.mark.usefixtures("job")


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_terminal_gets_a_bar(ranks):
    ours, theirs = pty.openpty()
    overrides = ["solver.steps=1e6", "run.checkpoint_every=1h"]
    process = subprocess.Popen(
        command(["train", "job.yaml", *overrides], ranks),
        stdin=subprocess.DEVNULL,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    try:
        while shown.count(b" left") < 3:
            shown += os.read(ours, 4096)
    finally:
        process.terminate()
        process.wait(60)
        os.close(ours)
    bar = rb"\x1b\[A\x1b\[K\[[#-]+\] +\d+%  \d+/1000000  loss \S+  \S+ samples/s"
    assert re.search(bar, shown)
    assert b"step " not in shown


def test_a_log_gets_plain_lines():
    result = train("run.log_every=6", ranks=2)
    assert "\x1b" not in result.stderr
    lines = re.findall(
        r"^step (\d+)/12  loss \S+  lr \S+  \S+ samples/s  data wait \d+%  \S+ left$",
        result.stderr,
        re.M,
    )
    assert lines == ["6", "12"]
    assert result.stdout.endswith("on 21 samples\nModel: out/model.safetensors\n")


def test_check_needs_no_data():
    result = lockstep("check", ROOT / "configs/mnist/lenet.yaml", "run.device=cpu")
    assert re.search(r"conv2 +conv +50x8x8 +25,050 +3.20 M", result.stdout)
    assert re.search(r"Total +431,080 +4.59 M", result.stdout)
    assert "Memory per rank, at 64 samples" in result.stdout
    assert "no such dataset yet" in result.stderr
    assert not os.path.exists("runs")


@pytest.mark.parametrize("what", [[], ["--loader"]])
def test_bench_reports_a_rate(what):
    arguments = ["bench", "job.yaml", "solver.batch_size=5", "--seconds", 0.05, "--json", *what]
    report = json.loads(lockstep(*arguments, ranks=2).stdout)
    assert report["samples_per_second"] == pytest.approx(5000 / report["step_ms"])
    assert report["ranks"] == 2


def test_the_manuals_blocks_are_a_model():
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.S)[1]
    Path("manual.yaml").write_text(example + "solver: {batch_size: 2, steps: 1}")
    table = lockstep("check", "manual.yaml", "model.blocks.residual.layers.conv.bias=true").stdout
    assert re.search(r"body.2.conv +conv +64x16x16 +36,928 ", table)


def test_the_reference_page_is_current():
    assert lockstep("keys").stdout == (ROOT / "docs/keys.md").read_text()


def test_run_exec_adds_no_output_and_keeps_the_folder(tmp_path):
    result = subprocess.run(
        [
            ROOT / "run",
            "exec",
            "sh",
            "-c",
            "pwd -P; command -v lockstep; echo ${FI_PROVIDER-unset}",
        ],
        env={"PATH": os.defpath},
        capture_output=True,
        text=True,
    )
    assert (result.stdout, result.stderr) == (f"{tmp_path}\n{ROOT}/build/lockstep\nunset\n", "")
