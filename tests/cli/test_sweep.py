import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import (
    error_of,
    files_in,
    lockstep,
    losses,
    metrics,
    model_bytes,
    outcome,
    rank_process,
    start,
    train,
    wait_until,
)
from machines import Hosts

pytestmark = pytest.mark.usefixtures("job")

SWEEP = ["sweep", "job.yaml", "run.threads=1"]


def ranking(*settings, **options):
    return json.loads(lockstep(*SWEEP, *settings, "--json", **options).stdout)


def column(result, key):
    return [variant.get(key) for variant in result["variants"]]


def assert_as_train(name, *overrides, ranks=None):
    train(*overrides, "run.threads=1", f"run.dir=alone-{name}", ranks=ranks)
    assert model_bytes(f"out/{name}") == model_bytes(f"alone-{name}")
    assert losses(f"out/{name}") == losses(f"alone-{name}")


def steps_of(name):
    log = Path("out", name, "metrics.jsonl")
    return log.read_text().count("\n") if log.exists() else 0


def test_it_ranks_the_product_and_carries_on_past_divergence():
    settings = ["solver.lr=1e30,0.02,0.001", "run.seed=1,2"]
    result = ranking(*settings)
    assert result["ranked_by"] == "top1"
    assert column(result, "state") == ["done"] * 4 + ["diverged"] * 2
    assert column(result, "rank") == [1, 2, 3, 4, None, None]
    assert result["variants"][-1]["settings"] == {"solver.lr": "1e30", "run.seed": "2"}
    last = [metrics(folder, "test")[-1] for folder in column(result, "dir")[:4]]
    assert column(result, "top1")[:4] == [entry["top1"] for entry in last]
    assert last == sorted(last, key=lambda entry: (-entry["top1"], entry["loss"]))
    assert json.loads(Path("out/ranking.json").read_text()) == result
    assert_as_train("lr-0.001_seed-2", "solver.lr=0.001", "run.seed=2")

    before = files_in("out")
    again = lockstep(*SWEEP, *settings)
    assert "(6 already finished)" in again.stderr
    assert files_in("out") == before
    assert again.stdout == Path("out/ranking.txt").read_text()
    assert [line.split()[-1] for line in again.stdout.splitlines()[1:-1]] == column(result, "name")

    wider = lockstep(*SWEEP, settings[0], "run.seed=1,2,3")
    assert wider.stderr.count("started on") == 3
    assert "solver.momentum was 0.9 and is now 0.5" in error_of(
        *SWEEP, *settings, "solver.momentum=0.5"
    )


def test_groups_give_the_bits_of_train():
    log = lockstep(*SWEEP, "solver.lr=1e30,0.01,0.03", "--group-size=2", ranks=5).stderr
    assert "on 2 groups of 2 ranks" in log
    assert "leaves 1 rank idle" in log
    assert set(re.findall(r"started on rank (\d)", log)) <= {"0", "2"}
    assert_as_train("lr-0.03", "solver.lr=0.03", ranks=2)


def test_a_free_group_takes_the_next_and_any_rank_can_stop_them_all():
    settings = ["solver.steps=1e6,3,4,5", "run.checkpoint_every=1h"]
    unbound = ["env", "PRTE_MCA_hwloc_default_binding_policy=none"]
    mpirun = start("sweep", "job.yaml", *settings, ranks=2, inside=unbound)
    wait_until(lambda: outcome("out/steps-5").get("state") == "done" and steps_of("steps-1e6"))
    busy = int(re.search(r"steps-1e6: started on rank (\d)", Path("log").read_text())[1])
    first, second = (os.sched_getaffinity(rank_process(mpirun, rank)) for rank in (0, 1))
    if "(1 thread" not in train("run.dir=alone", "solver.steps=0").stderr:
        assert not first & second
    assert "another job is using it" in error_of("sweep", "job.yaml", *settings)
    os.kill(rank_process(mpirun, 1 - busy), signal.SIGTERM)
    assert mpirun.wait(60) == 75
    assert outcome("out/steps-1e6")["state"] == "stopped"
    assert column(json.loads(Path("out/ranking.json").read_text()), "state")[-1] == "unfinished"


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 75), (signal.SIGKILL, -9)])
def test_it_resumes_on_other_ranks(how, status):
    settings = ["solver.steps=5,300,6", "run.checkpoint_every=25"]
    process = start(*SWEEP, *settings)
    wait_until(lambda: steps_of("steps-300") > 55)
    process.send_signal(how)
    assert process.wait(60) == status
    finished = files_in("out/steps-5")
    assert column(ranking(*settings, ranks=2), "state") == ["done"] * 3
    assert files_in("out/steps-5") == finished
    assert "Resuming" in Path("out/steps-300/train.log").read_text()
    assert_as_train("steps-300", "solver.steps=300")


@pytest.mark.parametrize("group_size", [1, 2])
def test_a_frozen_rank_is_named(group_size):
    settings = ["solver.steps=3,1e6", "run.stall_timeout=1s", f"--group-size={group_size}"]
    mpirun = start(*SWEEP, *settings, ranks=2 * group_size)
    wait_until(lambda: outcome("out/steps-3").get("state") == "done" and steps_of("steps-1e6"))
    leader = re.search(r"steps-1e6: started on rank (\d)", Path("log").read_text())[1]
    rank = int(leader) + group_size - 1
    os.kill(rank_process(mpirun, rank), signal.SIGSTOP)
    assert mpirun.wait(60) == 1
    assert re.search(f"error: no progress .* rank {rank} on .* stopped", Path("log").read_text())


def test_across_hosts_whose_ranks_alternate():
    with Hosts() as hosts:
        slots = ",".join(f"{name}:2" for name in hosts.names)
        mpirun = ["mpirun", "--prtemca", "plm_ssh_agent", hosts.reach, "-H", slots]
        mpirun += ["--map-by", "node", "--bind-to", "none", shutil.which("lockstep")]
        sweep = [*SWEEP, "run.seed=1,2,3,4", "--group-size=2"]
        subprocess.run([*hosts.on_first(), *mpirun, *sweep], check=True, timeout=120)
    logs = "".join(path.read_text() for path in Path("out").glob("*/train.log"))
    places = re.findall(r"  (\w+): rank (\d) .*, rank (\d)", logs)
    assert len(places) == 4
    assert set(places) == {(hosts.names[0], "0", "2"), (hosts.names[1], "1", "3")}


def test_other_measures():
    result = ranking("solver.lr=0.001,0.05", "data.test=null")
    assert result["ranked_by"] == "train_loss"
    last_tenths = [sum(losses(folder)[-2:]) / 2 for folder in column(result, "dir")]
    assert column(result, "train_loss") == sorted(last_tenths)

    result = ranking("solver.lr=0,0.005", "model.loss=mse", "model.layers.fc2.units=1", "run.dir=a")
    assert result["ranked_by"] == "loss"
    assert column(result, "name") == ["lr-0.005", "lr-0"]
    assert column(result, "top1") == [None, None]

    result = ranking("solver.lr=0.001,0.05", "run.monitor=loss", "run.eval_every=2", "run.dir=b")
    best = [min(entry["loss"] for entry in metrics(d, "test")) for d in column(result, "dir")]
    assert column(result, "loss") == sorted(best)
    assert column(result, "model")[0].endswith("/best.safetensors")


def test_brackets_and_quotes_hold_their_commas_and_names_stay_safe():
    os.rename("test", "it's")
    shutil.copytree("it's", "in/a, b")
    result = ranking(
        "data.normalize={mean: [1, 2, 3], std: 9}, {std: 64}", "data.test=it's,'in/a, b'"
    )
    found = {tuple(settings.values()) for settings in column(result, "settings")}
    assert found == {
        (normalize, test)
        for normalize in ("{mean: [1, 2, 3], std: 9}", "{std: 64}")
        for test in ("it's", "'in/a, b'")
    }
    folders = [path.parent.name for path in Path("out").glob("*/metrics.jsonl")]
    assert sorted(folders) == sorted(column(result, "name"))
    assert all(re.fullmatch(r"normalize-[\w.-]+", name) for name in folders)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["solver.lr=0.1,fast"], "(in the variant lr-fast)"),
        (["solver.lr=0.1,", "0.2"], "'0.2' is not a setting"),
        (["solver.lr=0.1,"], "the value is missing"),
        (["solver.lr=0.1,1e-1"], "lr-0.1 and lr-1e-1 are the same config"),
        (["data.test=test,absent"], "(in the variant test-absent)"),
        (["model.layers.fc2.units=6,2"], "(in the variant units-2)"),
        (["run.dir=a,b"], "each takes one value"),
        (["run.seed=1,2", "--group-size=2"], "the job has 1 rank"),
        ([f"run.seed={','.join(map(str, range(101)))}"] * 2, "limit of 10,000 variants"),
    ],
)
def test_mistakes_show_before_any_work(settings, message):
    assert message in error_of(*SWEEP, *settings)
    assert not Path("out").exists()


def test_a_variant_that_fails_does_not_hold_up_the_rest():
    result = lockstep(*SWEEP, "run.collective=nccl,mpi", "--json", status=2)
    assert column(json.loads(result.stdout), "state") == ["done", "failed"]
    assert "collective-nccl: run.collective is nccl, which needs GPUs" in result.stderr
    assert "every variant diverged" in error_of(*SWEEP, "solver.lr=1e30", status=1)
