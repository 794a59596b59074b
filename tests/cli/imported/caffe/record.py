"""Records what real Caffe gives for the nets and solvers of this folder.

Usage: ./run exec python tests/cli/imported/caffe/record.py [WRAPPER...]
WRAPPER, if any, runs a command with `caffe`, and a `python` that has pycaffe, on its PATH.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parents[1]), str(HERE.parents[3] / "bench")]

import cases  # noqa: E402
from caffe_models import Caffe  # noqa: E402


@contextlib.contextmanager
def empty_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def main():
    caffe = Caffe(sys.argv[1:])
    results = {}
    for name, shape in cases.DEPLOYED.items():
        with empty_folder():
            np.save("input.npy", cases.deploy_input(shape))
            caffe.pycaffe("deploy", HERE / f"{name}.prototxt", HERE / f"{name}.caffemodel")
            results[name] = {kind: np.load(f"{kind}.npy").tolist() for kind in ("output", "logits")}
    for net in ("classifier", "regressor", "vectors"):
        with empty_folder():
            cases.lay_out(cases.Case("", net))
            caffe.pycaffe("start", "net.prototxt", HERE / f"{net}.caffemodel")
    for name, case in (cases.CASES | cases.VECTOR_CASES).items():
        with empty_folder():
            cases.lay_out(case)
            losses, _ = caffe.train("solver.prototxt", "start.caffemodel")
            # To display a last loss, Caffe runs one more batch, which moves batch norm's averages.
            solver = Path("solver.prototxt")
            solver.write_text(solver.read_text().replace("display: 1", ""))
            _, tested = caffe.train("solver.prototxt", "start.caffemodel")
            results[name] = {"losses": losses[: cases.STEPS], "tested": tested}
    lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items())
    (HERE / "recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
