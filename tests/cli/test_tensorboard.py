import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import checkpoints, metrics, train
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

pytestmark = pytest.mark.usefixtures("job")


def event_file():
    (path,) = (path for path in Path("out").rglob("*tfevents*") if path.stat().st_size > 0)
    return path


def events():
    """Every value in the file, so that a doubled step would show."""
    return [
        (value.tag, event.step, value.simple_value, event.wall_time)
        for event in LegacyEventFileLoader(str(event_file())).Load()
        for value in event.summary.value
    ]


def logged():
    return sorted(
        (f"{split}/{key}", entry["step"], float(np.float32(value)))
        for split in ("train", "test")
        for entry in metrics("out", split)
        for key, value in entry.items()
        if key not in ("step", "split", "samples")
    )


def assert_events_are_the_log():
    assert sorted(event[:3] for event in events()) == logged()


def test_events_equal_the_log():
    began = time.time()
    train("run.eval_every=4", ranks=2)
    assert_events_are_the_log()
    tags = {"train/loss", "train/lr", "train/samples_per_second", "test/loss", "test/top1"}
    assert tags <= {tag for tag, *_ in events()}
    assert all(began <= when <= time.time() for *_, when in events())


def test_a_resumed_run_has_no_stale_steps_even_in_an_open_tensorboard():
    train("run.eval_every=4")
    kept = [event for event in events() if event[1] <= 5]
    watcher = EventAccumulator("out", tensor_size_guidance={"scalars": 0}).Reload()
    assert len(watcher.Tensors("train/loss")) == 12
    for path in checkpoints()[1:]:
        path.unlink()
    assert "Resuming from step 5" in train("solver.steps=7").stderr
    assert_events_are_the_log()
    assert events()[: len(kept)] == kept
    watcher.Reload()
    seen = [
        (tag, event.step, event.tensor_proto.float_val[0])
        for tag in watcher.Tags()["tensors"]
        for event in watcher.Tensors(tag)
    ]
    assert sorted(seen) == logged()


def test_lost_events_are_made_again_from_the_log():
    train()
    event_file().write_bytes(event_file().read_bytes()[:301])
    train()
    assert_events_are_the_log()
    shutil.move(event_file(), "elsewhere")
    train("solver.steps=14")
    assert_events_are_the_log()
