"""Downloads, from a server on the loopback address."""

import functools
import gzip
import hashlib
import http.server
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from helpers import ROOT, error_of, evaluate, lockstep, metrics


@pytest.fixture
def url(tmp_path, monkeypatch):
    """Serves the folder `served`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_fashion_mnist_from_download_to_model(url):
    debian = subprocess.run([ROOT / "scripts/fashion_mnist.sh"], capture_output=True, text=True)
    if debian.returncode != 0:
        pytest.skip("apt does not serve dataset-fashion-mnist here")
    shutil.copytree(debian.stdout.strip(), "served", dirs_exist_ok=True)
    lockstep("data", "get", "fashion-mnist", "--mirror", url)
    assert sorted(os.listdir("datasets/fashion-mnist")) == ["test", "train"]
    info = json.loads(lockstep("data", "info", "datasets/fashion-mnist/train", "--json").stdout)
    assert (info["samples"], info["class_names"][9]) == (60_000, "Ankle boot")
    again = lockstep("data", "get", "fashion-mnist", "--mirror", f"{url}/gone")
    assert again.stdout.count("already there") == 2

    config = ROOT / "configs/fashion-mnist/lenet.yaml"
    lockstep("train", config, "solver.epochs=1", "run.device=cpu", ranks=2)
    assert evaluate("runs/fashion-lenet", "datasets/fashion-mnist/test")["top1"] > 0.86
    lockstep(
        "train",
        config,
        "solver.epochs=1",
        "run.device=cpu",
        "run.precision=bf16",
        "run.dir=bf16",
        ranks=2,
    )
    exact, mixed = (metrics(run, "test")[-1]["top1"] for run in ("runs/fashion-lenet", "bf16"))
    assert mixed == pytest.approx(exact, abs=0.005)


def test_a_failed_download_leaves_nothing(url):
    arguments = ["data", "get", "mnist", "--mirror", url]
    assert f"cannot download {url}/train-images" in error_of(*arguments, status=1)
    Path("served/train-images-idx3-ubyte.gz").write_bytes(gzip.compress(b"something else"))
    assert "wrong checksum" in error_of(*arguments)
    assert os.listdir("datasets/mnist") == []


def set_up(script, **variables):
    """Runs ./run's set-up functions on a machine with basic tools and no package manager."""
    tools = Path("tools").resolve()
    if not tools.exists():
        tools.mkdir()
        for name in ("chmod", "curl", "dirname", "mkdir", "mv", "rm", "sha256sum", "uname"):
            (tools / name).symlink_to(shutil.which(name))
    return subprocess.run(
        [
            shutil.which("bash"),
            "-ec",
            f'root=$PWD; source "$0"; {script}',
            ROOT / "scripts/environment.sh",
        ],
        env=os.environ | {"PATH": str(tools)} | variables,
        capture_output=True,
        text=True,
    )


def test_a_checked_download_is_kept(url):
    Path("served/file").write_bytes(b"contents")
    sha256 = hashlib.sha256(b"contents").hexdigest()
    assert set_up(f"download_checked {url}/file {sha256} got/file").returncode == 0
    assert Path("got/file").read_bytes() == b"contents"


def test_a_micromamba_with_the_wrong_checksum_is_never_run(url):
    version = set_up("echo $micromamba_version").stdout.strip()
    Path("served", version).mkdir()
    Path("served", version, "micromamba-linux-64").write_text("#!/bin/sh\n: >ran\n")
    Path("spec.yml").touch()
    result = set_up("install_environment spec.yml prefix", LOCKSTEP_MICROMAMBA_MIRROR=url)
    assert result.returncode == 1
    assert "does not have the expected SHA-256" in result.stderr
    assert os.listdir(".env") == []
    assert not Path("ran").exists()
