"""Opens and trains on 1.3 million small records, and on ten times as many.

Usage: bench/run bench/large_dataset.py
"""

import json
import os
import statistics
import struct
import tempfile
import time
from pathlib import Path

from program import CONFIGS, lockstep, peak_mebibytes

SIDE = 8


def create(path: Path, records: int) -> None:
    images, labels = path.with_name("images"), path.with_name("labels")
    images.write_bytes(
        struct.pack(">4I", 0x803, records, SIDE, SIDE) + os.urandom(records * SIDE**2)
    )
    labels.write_bytes(struct.pack(">2I", 0x801, records) + bytes(i % 10 for i in range(records)))
    lockstep("data", "create", path, "--idx", images, labels)


def measure(records: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        create(work / "set", records)
        train = ["train", CONFIGS / "mnist/mlp.yaml", f"model.input=[1, {SIDE}, {SIDE}]"]
        train += [f"data.train={work / 'set'}", "data.test=null", "run.device=cpu"]
        start = time.perf_counter()
        lockstep(*train, "solver.steps=1", f"run.dir={work / 'one'}")
        seconds = time.perf_counter() - start
        peak = peak_mebibytes("lockstep", *train, "solver.steps=10000", f"run.dir={work / 'many'}")
        log = map(json.loads, (work / "many/metrics.jsonl").read_text().splitlines())
        rate = statistics.median(entry["samples_per_second"] for entry in log)
    return (
        f"| {records:,} | {seconds:.2f} | {rate:,.0f} | {peak:.0f} | {16 * records / 2**20:.0f} |"
    )


def main() -> None:
    print("| Records | Seconds for a run of one step | Samples/s | Peak MiB | Of which index |")
    print("|--:|--:|--:|--:|--:|")
    for records in (1_300_000, 13_000_000):
        print(measure(records), flush=True)


if __name__ == "__main__":
    main()
