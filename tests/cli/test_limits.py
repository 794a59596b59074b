"""Input past each limit of docs/limits.md is refused within little memory and CPU time."""

import io
import os
import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import error_of, idx_bytes, lockstep
from pictures import photo

MODEL = "model: {input: [2], layers: [%s]}\nsolver: {batch_size: 1, steps: 0}\n"
LINEAR = "{type: linear, units: 2}"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refusal(*arguments):
    return error_of(*arguments, preexec_fn=cap, env=os.environ | {"OMP_NUM_THREADS": "1"})


def write(name, start, size=0):
    """Zeros, which take no room, make up the size."""
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(start if isinstance(start, bytes) else start.encode())
    os.truncate(name, max(size, Path(name).stat().st_size))
    return name


def aliases():
    levels = (f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(20))
    return "a0: &a0 x\n" + "".join(levels)


def blocks(depth, repeat, core=LINEAR):
    lines = [f"    b0: {{layers: [{core}]}}"]
    lines += [
        f"    b{i + 1}: {{layers: [{{name: n, type: b{i}, repeat: {repeat}}}]}}"
        for i in range(depth)
    ]
    head = (
        f"solver: {{batch_size: 1, steps: 0}}\nmodel:\n  input: [2]\n  layers: [{{type: b{depth}}}]"
    )
    return "\n".join([head, "  blocks:", *lines])


CONFIGS = {
    "values": (lambda: "[" + "1," * 2_000_000 + "]", "limit of 500,000 lines, commas and brackets"),
    "depth": (lambda: "[" * 40 + "]" * 40, "nested deeper than the limit of 32"),
    "great depth": (lambda: "[" * 400_000, "nested deeper than the limit of 32"),
    "depth by dashes": (lambda: "- " * 2_000_000, "nested deeper than the limit of 32"),
    "aliases": (aliases, "expands to more than the limit of 64.0 MiB"),
    "extends": (lambda: "extends: job.yaml", "more than 64 files"),
    "repeat": (lambda: blocks(1, 10_001), "from 0 to 10000"),
    "layers": (lambda: blocks(3, 10_000), "more than the limit of 10000 layers"),
    "empty repeats": (
        lambda: blocks(3, 10_000, "{type: relu, if: false}"),
        "unroll to more than the limit of 64.0 MiB",
    ),
    "block depth": (lambda: blocks(17, 1), "16"),
    "tensor": (lambda: MODEL % "{type: linear, units: 2e9}", "limit of 1073741824"),
}


@pytest.mark.parametrize("case", CONFIGS)
def test_a_config(case):
    make, message = CONFIGS[case]
    assert message in refusal("check", write("job.yaml", make()))


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (["check", "in/a/x.jpg"], "4.0 MiB"),
        (["launch", "job.yaml", "--cluster", "in/a/x.jpg"], "4.0 MiB"),
        (["data", "create", "set", "--list", "in/a/x.jpg"], "4.0 GiB"),
        (["data", "create", "set", "--folder", "in"], "1.0 GiB"),
        (["data", "create", "set", "--cifar", "in/a/x.jpg"], "1.0 GiB"),
        (["check", "job.yaml", "data.normalize.mean_file=in/a/x.jpg"], "256.0 MiB"),
    ],
    ids=range(6),
)
def test_a_long_file(arguments, limit):
    Path("in").mkdir()
    write("in/a/x.jpg", "", 5 << 30)
    write("job.yaml", MODEL % LINEAR)
    assert f"longer than the limit of {limit}" in refusal(*arguments)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_picture(kind):
    photo(8, 8).save(file := io.BytesIO(), kind)
    data = bytearray(file.getvalue())
    if kind == "PNG":
        data[16:24] = struct.pack(">II", 60_000, 60_000)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    else:
        at = data.index(b"\xff\xc0") + 5
        data[at : at + 4] = struct.pack(">HH", 60_000, 60_000)
    Path("in").mkdir()
    write("in/a/x", bytes(data))
    error = refusal("data", "create", "set", "--folder", "in", "--threads", 1)
    assert "60000x60000, more than the limit of 250,000,000 pixels" in error


def test_a_models_header():
    def message(start, size=0):
        return refusal("eval", write("m.safetensors", start, size), "--data", "absent")

    assert "over the limit of 100 MB" in message(struct.pack("<Q", 1 << 31) + b"{", 5 << 30)
    assert "it has no header" in message(b"PK\3\4", 5 << 30)
    nested = b'{"a":' + b"[" * 20_000_000
    assert "limit of 1,000,000 values" in message(struct.pack("<Q", len(nested)) + nested)


def test_the_headers_of_arrays():
    lockstep("train", write("job.yaml", MODEL % LINEAR), "run.dir=out", "run.device=cpu")
    write("x.npy", b"\x93NUMPY\2\0" + struct.pack("<I", 1 << 31), 5 << 30)
    assert "header is longer than the limit" in refusal("predict", "out", "x.npy", "--device=cpu")
    with Path("x.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1 << 50, 2)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "but it has 0 bytes of values" in refusal("predict", "out", "x.npy", "--device=cpu")

    write("images", struct.pack(">4I", 0x803, 1, 1 << 20, 1 << 20))
    write("labels", idx_bytes(np.zeros(1, np.uint8)))
    assert "1 to 268,435,456" in refusal("data", "create", "set", "--idx", "images", "labels")


def test_tables():
    def message(option, start, size=0):
        return refusal("data", "create", "set", option, write("t", start, size))

    rows = "1,2\n" * 70_000
    assert "more columns than the limit of 200,000" in message("--csv", "1," * 4_000_000)
    assert "t:70001: the row is longer than the limit of 16.0 MiB" in message(
        "--csv", rows, 5 << 30
    )
    names = "".join(f"1,c{i}\n" for i in range(400_001))
    assert "t:400001: more classes than the limit of 400,000" in message("--csv", names)
    assert "inputs, from 1 to the limit of 200,000" in message("--fann", "1 2000000000 1\n")
    assert "cut short" in message("--fann", "100000000 200000 200000\n1 2\n")


def test_a_table_need_not_fit_in_memory():
    lockstep("train", write("job.yaml", MODEL % LINEAR), "run.dir=out", "run.device=cpu")
    write("x.csv", f"1,2,{'x' * 995}\n" * 100_000)

    def peak(rows):
        os.truncate("x.csv", 1000 * rows)
        line = "lockstep predict out x.csv --ignore 3 --device cpu --output y.csv"
        _, status, usage = os.wait4(os.posix_spawnp("lockstep", line.split(), os.environ), 0)
        assert (status, Path("y.csv").read_text().count("\n")) == (0, rows + 1)
        return usage.ru_maxrss << 10

    assert peak(100_000) - peak(20_000) < 8 << 20
