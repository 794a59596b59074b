"""Lockstep outside its checkout. test_bundle.py has the bundle."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, error_of, lockstep, make_dataset, random_samples, weights

BUILD = Path(shutil.which("lockstep")).resolve().parent
LENET = "configs/mnist/lenet.yaml"


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def make_mnist():
    samples = random_samples(64, seed=1, shape=(1, 28, 28), classes=10)
    for split in ("train", "test"):
        make_dataset(f"datasets/mnist/{split}", *samples)
    return samples


def assert_trains_lenet(prefix, program, shipped):
    make_mnist()
    mpirun = [*prefix, "mpirun", "--oversubscribe", "-n", "2"]
    log = run(*mpirun, program, "train", LENET, "solver.steps=2", "run.device=cpu").stderr
    assert log.count(f"There is no {LENET} here; using {shipped / LENET}\n") == 1
    assert weights("runs/lenet")["conv1.weight"].shape == (20, 1, 5, 5)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """It is moved afterwards, since nothing may depend on where it was put."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_an_installation_has_the_shipped_files(installed):
    program = installed / "bin/lockstep"
    assert_trains_lenet([], program, installed / "share/lockstep")
    launch = ["launch", "configs/imagenet/resnet50-lars.yaml", "--cluster", "cluster/slurm.yaml"]
    assert "#SBATCH" in run(program, *launch, "--dry-run").stdout


def test_a_file_here_comes_before_a_shipped_one():
    assert f"using {ROOT / LENET}" in lockstep("check", LENET).stderr
    assert "configs/absent.yaml" in error_of("check", "configs/absent.yaml")
    Path(LENET).parent.mkdir(parents=True)
    Path(LENET).write_text("mine: true")
    assert "unknown key 'mine'" in error_of("check", LENET)


def test_a_program_outside_the_tree_adds_a_layer(installed):
    shutil.copytree(ROOT / "examples/custom_layer", "example")
    compiler = re.search(
        "^CMAKE_CXX_COMPILER:.*=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M
    )
    options = [f"-DCMAKE_PREFIX_PATH={installed}", f"-DCMAKE_CXX_COMPILER={compiler[1]}"]
    run("cmake", "-S", "example", "-B", "built", "-G", "Ninja", *options)
    run("cmake", "--build", "built")
    assert f"{ROOT}/layers" not in run("ninja", "-C", "built", "-t", "deps").stdout

    images, labels = make_mnist()
    for steps in (0, 1):
        settings = [f"solver.steps={steps}", f"run.dir={steps}", "solver.lr=1", "run.device=cpu"]
        run("built/my-lockstep", "train", "example/mlp.yaml", *settings)
    start = {name: tensor.astype(np.float64) for name, tensor in weights("0").items()}
    x = images.reshape(64, -1) / 255
    hidden = x @ start["fc1.weight"].T + start["fc1.bias"]
    slope = 1 + 3 * (hidden > 0)
    odds = np.exp(hidden * slope @ start["fc2.weight"].T + start["fc2.bias"])
    dlogits = (odds / odds.sum(1, keepdims=True) - np.eye(10)[labels]) / 64
    expected = start["fc1.weight"] - (dlogits @ start["fc2.weight"] * slope).T @ x
    np.testing.assert_allclose(weights("1")["fc1.weight"], expected, atol=1e-6)


@pytest.fixture
def clone():
    if not (ROOT / ".git").exists() or run("git", "-C", ROOT, "status", "--porcelain").stdout:
        pytest.skip("needs a git checkout with everything committed")
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), "clone")
    return Path("clone").resolve()


def test_a_clone_has_every_file_that_this_build_read(clone):
    """So it builds the program that the other tests run."""
    tools = (["deps"], ["inputs", "lockstep"], ["query", "build.ninja"])
    words = {
        word for tool in tools for word in run("ninja", "-C", BUILD, "-t", *tool).stdout.split()
    }
    paths = {Path(os.path.normpath(BUILD / word)) for word in words}
    names = [
        path.relative_to(ROOT) for path in paths if path.is_relative_to(ROOT) and path.is_file()
    ]
    read = [name for name in names if name.parts[0] not in (".env", BUILD.name)]
    assert {"launch/main.cpp", "core/error.h", "cmake/Install.cmake"} <= set(map(str, read))
    shipped = [path.relative_to(ROOT) for path in ROOT.glob("configs/**/*.yaml")]
    for name in [*read, *shipped, "environment.yml"]:
        assert (clone / name).read_bytes() == (ROOT / name).read_bytes(), name
    assert "./run demo" in run(clone / "run", "--help").stdout


@pytest.mark.skipif("LOCKSTEP_LONG_TESTS" not in os.environ, reason="set LOCKSTEP_LONG_TESTS")
def test_a_clone_sets_itself_up_and_trains(clone):
    assert_trains_lenet([clone / "run", "exec"], "lockstep", clone)
