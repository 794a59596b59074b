import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, lockstep, make_dataset, random_samples
from machines import Hosts

GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv))\.so")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    command = [ROOT / "scripts/bundle.sh", tmp_path_factory.mktemp("dist")]
    return Path(subprocess.check_output(command, text=True).strip())


@pytest.fixture(scope="module")
def bundle(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return next(folder.iterdir())


def without_checkout(script, **variables):
    """Runs a script in a mount namespace in which the checkout is an empty folder."""
    unshare = ["unshare", "--mount"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("cannot make a mount namespace, to hide the checkout in")
    return subprocess.run(
        [*unshare, "sh", "-ec", f"mount -t tmpfs none {shlex.quote(str(ROOT))}; {script}"],
        env={"PATH": "/usr/bin:/bin", "HOME": os.getcwd()} | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_it_is_small_and_needs_only_glibc(archive, bundle):
    assert archive.stat().st_size <= 48 << 20
    programs = [bundle / "runtime/bin" / name for name in ("lockstep", "mpirun", "prted")]
    listing = subprocess.check_output(["ldd", *programs], text=True)
    libraries = re.findall(r"(\S+) => (\S+)", listing)
    assert len(libraries) > 10
    assert [
        n for n, path in libraries if not path.startswith(str(bundle)) and not GLIBC.match(n)
    ] == []
    assert list(bundle.glob("runtime/lib/lib[cn][uvc][dbrc]*")) == []


def test_it_trains_a_shipped_config_on_two_ranks(bundle):
    make_dataset("digits", *random_samples(64, seed=1, shape=(1, 28, 28), classes=10))
    lenet = "configs/mnist/lenet.yaml"
    result = without_checkout(
        f"{bundle}/bin/mpirun --oversubscribe -n 2 lockstep train {lenet} "
        "data.train=digits data.test=digits solver.steps=2 run.device=cpu"
    )
    assert result.returncode == 0, result.stderr
    assert f"using {bundle}/{lenet}" in result.stderr
    assert "2 ranks on cpu" in result.stderr


@pytest.mark.usefixtures("job")
def test_it_launches_on_two_hosts(bundle):
    with Hosts() as hosts:
        Path("cluster.yaml").write_text(f"hosts: {hosts.names}\nssh: {hosts.reach}\nrestarts: 0")
        launch = [f"{bundle}/bin/lockstep", "launch", "job.yaml", "--cluster", "cluster.yaml"]
        result = without_checkout(shlex.join(hosts.on_first() + launch), PATH="/usr/sbin:/usr/bin")
    assert result.returncode == 0, result.stderr
    assert f"{hosts.names[1]}: rank 1" in result.stderr


def test_its_benchmark_needs_only_a_bare_python(bundle):
    result = without_checkout(f"{bundle}/bin/lockstep-benchmark --help")
    assert "--switches" in result.stdout, result.stderr


def test_its_benchmark_has_every_module_that_it_imports(bundle):
    carried = {path.stem: path.read_text() for path in bundle.glob("bench/*.py")}
    imported = set(re.findall(r"^ *(?:from|import) (\w+)", "\n".join(carried.values()), re.M))
    own = imported & {path.stem for path in ROOT.glob("bench/*.py")}
    assert "torch_layers" in own
    assert own <= carried.keys()


def test_its_gpu_check_passes_on_the_cpu(bundle):
    cases = "Job.TwoRanks*:*/conv_forward"  # ctest has run them all.
    result = without_checkout(
        f"{bundle}/bin/lockstep-gpu-check --device cpu --filter {shlex.quote(cases)}"
    )
    assert result.returncode == 0, result.stdout
    assert "Job.TwoRanksShareADeviceThroughMpi: ok" in result.stdout
    assert "All/Ops.MatchTheReference/conv_forward: ok" in result.stdout


@pytest.mark.usefixtures("job")
def test_it_finds_nvidias_libraries_in_pythons_packages(bundle):
    if "cuda" not in lockstep("--version").stdout:
        pytest.skip("this build has no CUDA backend")
    listing = subprocess.check_output(["ldd", ROOT / "build/liblockstep_gpu.so"], text=True)
    libraries = re.findall(r"(lib(cudart|cublasLt|nvrtc|cudnn|nccl)\.so\S*) => (\S+)", listing)
    assert len(libraries) == 5
    for name, kind, path in libraries:  # As PyTorch's wheels lay them out.
        folder = Path("site/nvidia", kind if kind in ("cudnn", "nccl") else "cu13", "lib")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(path)

    result = subprocess.run(
        [bundle / "bin/lockstep", "train", "job.yaml", "run.device=cuda"],
        env={
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "PYTHONPATH": os.path.abspath("site"),
            "CUDA_VISIBLE_DEVICES": "",
            "LD_DEBUG": "libs",
        },
        capture_output=True,
        text=True,
    )
    assert "error: no usable GPU: CUDA:" in result.stderr
    for name, _, _ in libraries:
        assert re.search(rf"calling init: {re.escape(os.getcwd())}/site/\S+/{name}", result.stderr)


def test_the_gpu_check_reports_every_failure_in_one_pass():
    tests = Path("lockstep-device-tests")
    tests.write_text("""#!/bin/sh
case "$*" in
  *list_tests*) printf 'Main\\nA.\\n  Crash\\n  Hang\\n  Fail  # a note\\nB.\\n  Pass\\n' ;;
  *A.Crash) kill -SEGV $$ ;;
  *A.Hang) exec sleep 100 ;;
  *A.Fail) echo 'the reason'; exit 1 ;;
esac
""")
    tests.chmod(0o755)
    result = subprocess.run(
        [ROOT / "scripts/gpu_check.sh", "--seconds", "8"],
        env={"PATH": f"{os.getcwd()}:{os.defpath}"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "    the reason\n" in result.stdout
    assert result.stdout.endswith(
        "A.Crash: CRASHED (status 139)\nA.Hang: TIMED OUT\nA.Fail: FAILED\n"
        "1 passed, 3 failed, 0 skipped\n"
    )
