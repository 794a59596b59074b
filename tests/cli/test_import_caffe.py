"""Imports of Caffe's files, against what real Caffe gave: see imported/caffe/record.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import (
    error_of,
    evaluate,
    files_in,
    lockstep,
    losses,
    make_dataset,
    metrics,
    predict,
    random_samples,
    weights,
)
from imported.caffe.cases import (
    CASES,
    DEPLOYED,
    HERE,
    MEAN,
    STILL,
    VECTOR_CASES,
    deploy_input,
    lay_out,
    write_mean,
)
from PIL import Image

RECORDED = json.loads((HERE / "recorded.json").read_text())
INPUT = 'input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 }\n'
HEAD = 'layer { name: "fc" type: "InnerProduct" bottom: "x" top: "fc" inner_product_param { %s } }'
FORK = """layer { type: "Flatten" bottom: "pool" top: "flat" }
layer { name: "relu" type: "ReLU" bottom: "flat" top: "flat" }"""


def command(file, *more, out="net"):
    return "import", "caffe", file, *more, "--out", out


def import_deployed(name, *more, prototxt=None, out="net", **options):
    files = prototxt or HERE / f"{name}.prototxt", "--weights", HERE / f"{name}.caffemodel"
    return lockstep(*command(*files, *more, out=out), **options)


def import_solver(*more):
    return lockstep(*command("solver.prototxt", "--weights", "start.caffemodel", *more))


def refusal(*arguments):
    error = error_of(*command(*arguments))
    assert not [path for path in Path().glob("net*") if path.is_dir()]
    return error


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def config():
    return yaml.safe_load(Path("net/config.yaml").read_text())


@pytest.mark.parametrize("name", DEPLOYED)
def test_a_deploy_net_gives_caffes_probabilities_and_logits(name):
    np.save("input.npy", deploy_input(DEPLOYED[name]))
    import_deployed(name)
    np.testing.assert_allclose(predict("net", "input.npy"), RECORDED[name]["output"], atol=1e-5)

    *lines, _softmax = (HERE / f"{name}.prototxt").read_text().splitlines()
    Path("logits.prototxt").write_text("\ufeff" + "\r\n".join(lines))  # As Notepad saves it.
    import_deployed(name, prototxt="logits.prototxt", out="bare")
    np.testing.assert_allclose(predict("bare", "input.npy"), RECORDED[name]["logits"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "ranks"),
    [*((name, None) for name in CASES), ("sgd", 2), ("adam", 2), ("accumulated", 2)],
)
def test_a_solver_follows_caffes_losses(name, ranks):
    lay_out(CASES[name])
    import_solver("run.dir=out", "run.device=cpu", "run.threads=1")
    lockstep("train", "net/config.yaml", ranks=ranks)
    recorded = RECORDED[name]
    if CASES[name].solver == STILL:
        assert config()["data"]["augment"] == {"random_crop": True}
        assert evaluate("net", "test")["loss"] == pytest.approx(recorded["tested"]["loss"], 2e-5)
    else:
        np.testing.assert_allclose(losses("out"), recorded["losses"], rtol=2e-5)
    # Caffe moves batch norm's averages after each pass, and Lockstep after each step.
    if name != "accumulated":
        (tested,) = metrics("out", "test")
        for measure, value in recorded["tested"].items():
            assert tested[measure] == pytest.approx(value, 2e-5)


@pytest.mark.parametrize("name", VECTOR_CASES)
def test_vector_targets_follow_caffes_losses(name):
    lay_out(VECTOR_CASES[name])
    assert "put both in one LMDB" in refusal("solver.prototxt")
    lockstep("data", "create", "both", "--fann", "vectors.data")
    import_solver("data.train=both", "data.test=null")
    lockstep("train", "net/config.yaml", "run.device=cpu", "run.threads=1")
    np.testing.assert_allclose(losses("runs/net"), RECORDED[name]["losses"], rtol=2e-5)


def test_a_picture_is_prepared_as_caffe_does():
    mean = write_mean("mean.binaryproto", (3, 14, 13))
    rgb = random_samples(1, 0, (14, 13, 3))[0][0]
    Image.fromarray(rgb).save("picture.png")
    Path("names").write_text("a\nb\nc\nd\ne\n")
    for order, step in (("bgr", -1), ("rgb", 1)):
        more = "--mean", "mean.binaryproto", "--classes", "names", f"data.channel_order={order}"
        import_deployed("old", *more, out=order)
        prepared = (rgb.transpose(2, 0, 1)[::step] - mean)[None, :, 1:12, 1:11]
        np.save("input.npy", prepared)
        expected = predict(order, "input.npy")
        np.testing.assert_allclose(predict(order, "picture.png"), expected, atol=1e-5)
    assert "abcde"[expected.argmax()] in lockstep("predict", "rgb", "picture.png").stdout.split()


def test_fillers_draw_as_caffes_do():
    fillers = {
        'type: "constant" value: 0.5': (0.5, 0),
        'type: "gaussian" mean: 1 std: 0.1': (1, 0.1),
        'type: "uniform" min: -1 max: 2': (0.5, 3 / 12**0.5),
        'type: "xavier"': (0, (1 / 192) ** 0.5),
        'type: "xavier" variance_norm: AVERAGE': (0, (2 / 292) ** 0.5),
        'type: "msra"': (0, (2 / 192) ** 0.5),
        'type: "msra" variance_norm: FAN_OUT': (0, (2 / 100) ** 0.5),
    }
    names = [f"fc{i}" for i in range(len(fillers))]
    text = INPUT
    for name, filler in zip(names, fillers, strict=True):
        settings = f"num_output: 100 weight_filler {{ {filler} }} bias_filler {{ value: 0.25 }}"
        text += (HEAD % settings).replace('"fc"', f'"{name}"').replace('"x"', '"data"')
    text += f'layer {{ type: "Concat" bottom: {names} top: "all" }}'
    Path("deploy.prototxt").write_text(text)
    assert "untrained" in lockstep(*command("deploy.prototxt")).stdout
    assert "weights" not in config()["model"]
    tensors = weights("net")
    for name, (filler, (mean, deviation)) in zip(names, fillers.items(), strict=True):
        drawn = tensors[f"{name}.weight"]
        assert abs(drawn.mean() - mean) <= 0.03 * deviation
        assert drawn.std() == pytest.approx(deviation, 0.02)
        bounded = np.abs(drawn - mean).max() <= 1.74 * deviation
        assert bounded == ("gaussian" not in filler and "msra" not in filler)
        assert (tensors[f"{name}.bias"] == 0.25).all()


def test_fine_tuning_accounts_for_every_layer():
    lay_out(CASES["sgd"])
    edit("net.prototxt", 'name: "fc"', 'name: "new_fc"')
    edit("net.prototxt", "batch_size: 8", "batch_size: 10")
    edit("solver.prototxt", "max_iter", 'weights: "start.caffemodel" max_iter')
    notes = lockstep(*command("solver.prototxt", "solver.epochs=2")).stderr
    assert "loaded: conv1, bn, gamma, prelu, side, fixed\n  skipped: fc\n" in notes
    assert "left fresh: new_fc\n" in notes
    assert "a batch of 2, so the losses part from step 4" in notes
    assert not weights("net")["new_fc.weight"].any()
    assert config()["solver"]["epochs"] == 2
    assert "steps" not in config()["solver"]
    assert Path("net/config.yaml").read_text().startswith("# Imported from caffe: solver.prototxt")


def test_other_sources_need_an_lmdb_in_their_place():
    lay_out(CASES["sgd"])
    edit("net.prototxt", 'source: "train" backend: LMDB', 'source: "old_leveldb"')
    error = refusal("solver.prototxt")
    assert "net.prototxt:5: layer 'feed': old_leveldb is a LevelDB" in error
    assert "data.train=LMDB" in error
    make_dataset("converted", *random_samples(16, seed=1))
    import_solver("data.train=converted")
    assert config()["data"]["train"] == "converted"


@pytest.mark.parametrize(
    ("layer", "complaint"),
    [
        ('type: "Deconvolution"', "the type 'Deconvolution' cannot be imported"),
        ('type: "Poolin"', "did you mean 'Pooling'"),
        ('type: "Python" python_param { module: "m" }', "'python_param' is misspelt, or of"),
        ('type: "Pooling" pooling_param { kernal_size: 2 }', "did you mean 'kernel_size'"),
        ('type: "Pooling" pooling_param { pool: STOCHASTIC kernel_size: 2 }', "only MAX and AVE"),
        ('type: "Pooling" pooling_param { kernel_size: 1 stride: 2 }', "holds no input"),
        ('type: "Power" power_param { power: 2 }', "only 'power: 1'"),
        ('type: "Eltwise" bottom: "data" eltwise_param { operation: MAX }', "'operation: SUM'"),
        ('type: "Concat" bottom: "data" concat_param { axis: 2 }', "only axis 1"),
        ('type: "Scale" bottom: "data"', "one 'bottom' only"),
        ('type: "Scale" scale_param { filler { type: "bilinear" } }', "the filler 'bilinear'"),
        ('type: "BatchNorm" batch_norm_param { use_global_stats: false }', "running statistics"),
        ('type: "ReLU" bottom: "date"', "did you mean 'data'"),
        ('type: "ReLU" loss_weight: 1', "only a loss layer's"),
        ('type: "Convolution" convolution_param { num_output: 2 kernel_size: 9 }', "does not fit"),
        ('type: "ReLU" {', "not valid prototxt"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_its_line(layer, complaint):
    middle = f'layer {{ name: "x" bottom: "data" top: "x" {layer} }}\n'
    Path("deploy.prototxt").write_text(INPUT + middle + HEAD % "num_output: 2")
    error = refusal("deploy.prototxt")
    assert error.startswith("error: deploy.prototxt:2: ")
    assert complaint in error


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("solver", '"step"', '"steps"', "solver.prototxt:2: 'lr_policy' cannot be 'steps'"),
        ("solver", "base_lr: 0.05", "base_lr: -1", "solver.prototxt:2: solver: 'lr' must be"),
        ("solver", "display", "dislpay", "solver.prototxt:3: 'dislpay' is not a setting"),
        ("solver", "net.prototxt", "gone.prototxt", "solver.prototxt:1: there is no gone.prototxt"),
        ("net", MEAN, 'mean_file: "gone"', "net.prototxt:4: layer 'feed': there is no gone"),
        ("net", MEAN, f"{MEAN} mirror: true", "net.prototxt:9: layer 'feed': testing never"),
        ("net", "param { lr_mult: 0 } param", 'param { name: "w" } param', "shares 'w'"),
        ("net", 'type: "PReLU"', 'type: "PReLU" include { phase: TRAIN }', "not the same when"),
        ("net", 'layer { name: "side" ', FORK + 'layer { name: "side" ', "'relu' has changed its"),
        ("net", '"SoftmaxWithLoss"', '"HingeLoss"', "the type 'HingeLoss' cannot be imported"),
        ("net", '"SoftmaxWithLoss"', '"EuclideanLoss"', "its targets are not the label"),
    ],
)
def test_training_that_cannot_be_honoured_is_refused(file, old, new, complaint):
    lay_out(CASES["sgd"])
    edit("net.prototxt", "lr_mult: 0.5", 'name: "w" lr_mult: 0.5')
    edit(f"{file}.prototxt", old, new)
    assert complaint in refusal("solver.prototxt")


def test_truncated_and_mismatched_weights_are_refused():
    whole = (HERE / "old.caffemodel").read_bytes()
    first_layer = 3 + (whole[1] & 127 | whole[2] << 7)
    shutil.copy(HERE / "old.prototxt", "deploy.prototxt")
    for content, complaint in (
        (whole[:-1], "it is truncated, or not a .caffemodel"),
        (whole[:first_layer], "layer 'fc': w.caffemodel has no weights for it"),
        (b"", "it holds no layer's weights"),
        (whole[:-40] + whole[-40:].replace(whole[-12:-8], b"\0\0\xc0\x7f"), "holds a NaN"),
        ((HERE / "regressor.caffemodel").read_bytes(), "none of its layers (hidden, value)"),
        (b"\x89HDF\r\n", "HDF5 snapshot"),
    ):
        Path("w.caffemodel").write_bytes(content)
        assert complaint in refusal("deploy.prototxt", "--weights", "w.caffemodel")
    edit("deploy.prototxt", "num_output: 5", "num_output: 6")
    error = refusal("deploy.prototxt", "--weights", HERE / "old.caffemodel")
    assert "deploy.prototxt:12: layer 'fc': it needs blobs of 6x24 and 6" in error
    assert "goes after --weights" in refusal(HERE / "old.caffemodel")


def test_the_folder_is_written_once_and_never_replaced():
    Path("runs/net").mkdir(parents=True)
    assert import_deployed("old", out="runs/net/", ranks=2).stdout.count("Wrote") == 1
    before = files_in("runs")
    assert sorted(path.name for path in before) == ["config.yaml", "model.safetensors"]
    assert "dir: runs/net-trained" in Path("runs/net/config.yaml").read_text()
    assert "already exists" in import_deployed("zoo", out="runs/net", status=2).stderr
    assert files_in("runs") == before
    assert "--params does not apply" in refusal(HERE / "old.prototxt", "--params", "p.cfg")
    assert "unknown key 'lrr'" in refusal(HERE / "old.prototxt", "solver.lrr=1")
