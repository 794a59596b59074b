import json
from pathlib import Path

import numpy as np
import pytest
from helpers import lockstep, losses, make_dataset, metrics, predict, weights
from safetensors.numpy import load_file

RECORDED = Path(__file__).parent / "recorded"
RESULTS = json.loads((RECORDED / "results.json").read_text())


@pytest.mark.parametrize("ranks", [None, 3])
@pytest.mark.parametrize("name", RESULTS)
def test_training_follows_pytorch(name, ranks):
    expected = RESULTS[name]
    samples = load_file(RECORDED / "samples.safetensors")
    make_dataset("train", samples["images"], samples["labels"])
    config = RECORDED / f"{expected['config']}.yaml"
    start = RECORDED / f"{expected['config']}-start.safetensors"
    lockstep("train", config, f"model.weights={start}", *expected["overrides"], ranks=ranks)

    assert losses("out") == pytest.approx(expected["loss"], abs=1e-4)
    assert [entry["lr"] for entry in metrics("out", "train")] == pytest.approx(expected["lr"])
    if "gradient_norm" in expected:
        norms = [entry["gradient_norm"] for entry in metrics("out", "train")]
        assert norms == pytest.approx(expected["gradient_norm"], abs=1e-4)
        assert max(norms) > 0.4
    (test,) = metrics("out", "test")
    assert {key: test[key] for key in expected["test"]} == pytest.approx(expected["test"], abs=1e-4)
    found, final = weights("out"), load_file(RECORDED / f"{name}.safetensors")
    np.testing.assert_allclose(predict("out", "train"), final.pop("logits"), rtol=0, atol=1e-4)
    assert found.keys() == final.keys()
    for key, before in load_file(start).items():
        if name == "frozen" and key.startswith(("stem", "body.1")):
            assert np.array_equal(found[key], before)
        else:
            assert np.abs(final[key] - before).max() > 1e-3, f"{key} hardly moves, so shows nothing"
        np.testing.assert_allclose(found[key], final[key], rtol=0, atol=1e-4, err_msg=key)
