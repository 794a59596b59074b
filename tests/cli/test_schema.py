import json
import re
from pathlib import Path

import pytest
import yaml
from helpers import CONFIG, ROOT, error_of, lockstep
from jsonschema import Draft7Validator


def validator(*options):
    schema = json.loads(lockstep("schema", *options).stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.fixture(scope="module")
def configs():
    return validator()


def test_every_shipped_config_passes(configs):
    paths = list(ROOT.glob("configs/**/*.yaml"))
    assert len(paths) >= 10
    for path in paths:
        configs.validate(yaml.safe_load(path.read_text()))


@pytest.mark.usefixtures("job")
def test_other_spellings_and_a_resolved_config_pass(configs):
    text = CONFIG.replace("conv,", "Conv, bias: 'No',").replace("steps: 12", "steps: 1_2")
    text = re.sub("schedule: .*", "schedule: COSINE\n  clip_norm:", text)
    Path("job.yaml").write_text(text)
    lockstep("train", "job.yaml")
    for path in ("job.yaml", "out/config.yaml"):
        configs.validate(yaml.safe_load(Path(path).read_text()))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("run:", "runs:"),
        ("input:", "inputs:"),
        ("kernel: 3", "kernal: 3"),
        ("p: 0.2", "units: 2"),
        ("type: tanh", "type: tahn"),
        ("channels: 18", "channels: 1.5"),
        ("  layers:", "  defaults: {conv: {biass: false}}\n  layers:"),
        ("layers:", "blocks: {b: {layers: [{type: relu, p: 1}]}}\n  layers:\n    - type: b"),
        ("layers:", "auxiliary_losses: [{from: fc2, wait: 1}]\n  layers:"),
        ("std:", "sd:"),
        ("  test: test", "  augment: {random_crop: {pad: 1}}"),
        ("momentum: 0.9", "momentum: 9"),
        ("momentum: 0.9", "betas: [0.9, 0.99]"),
        ("momentum: 0.9", "parameters: [{lr_mul: 2}]"),
        ("  batch_size: 16\n", ""),
        ("1e-3", "small"),
        ("power: 0.75", "eta_min: 0"),
        ("device: cpu", "device: tpu"),
        ("device: cpu", "optimize: {fuze: true}"),
    ],
)
def test_it_refuses_what_the_program_does(configs, right, wrong):
    text = CONFIG.replace(right, wrong)
    assert not configs.is_valid(yaml.safe_load(text))
    Path("job.yaml").write_text(text)
    assert "job.yaml:" in error_of("check", "job.yaml")


def test_a_config_that_extends_may_leave_out_keys_and_types(configs):
    assert configs.is_valid({"extends": "a.yaml", "solver": {"betas": [0.9, 0.99]}})
    assert not configs.is_valid({"extends": "a.yaml", "solver": {"beta": [0.9, 0.99]}})


def test_keys_have_descriptions_and_defaults(configs):
    keys = configs.schema["properties"]["run"]["properties"]
    assert [keys[name]["default"] for name in ("seed", "device", "keep_best")] == [1, "auto", True]
    assert "Older ones are deleted." in keys["keep_checkpoints"]["description"]


def test_cluster_files():
    clusters = validator("--cluster")
    paths = list(ROOT.glob("cluster/*.yaml"))
    assert len(paths) >= 3
    for path in paths:
        clusters.validate(yaml.safe_load(path.read_text()))
    assert clusters.is_valid({"slurm": True, "time_limit": "2-00:00:00"})
    for wrong in ({"host": ["a"]}, {"slurm": {"node": 2}}, {"gpus_per_node": -1}):
        assert not clusters.is_valid(wrong)
