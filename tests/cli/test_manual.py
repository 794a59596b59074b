"""Runs the manual's `lockstep` commands and its Python, on small stand-ins for the user's files."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import CONFIG, ROOT, lockstep, make_dataset, random_samples
from imported.caffe.cases import CASES, lay_out, write_mean
from pictures import photo, save

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
IMPORTED = Path(__file__).parent / "imported"
SHORT = ["solver.steps=2", "solver.batch_size=2", "run.device=cpu"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    split = (shlex.split(line, comments=True) for line in lines)
    return [words for words in split if "lockstep" in words]


def picture_folders(*names):
    for name in names:
        for number, kind in enumerate(["cat", "dog", "fox"] * 2):
            save(photo(90, 100, number), f"{name}/{kind}/{number}.jpg")
    for name in ("photo.jpg", "cat.jpg", "dog.jpg", "holiday/beach.jpg"):
        save(photo(90, 100), name)


def picture_datasets(*names):
    picture_folders("photos")
    for name in names:
        lockstep("data", "create", name, "--folder", "photos")


def digits():
    for part in ("train", "test"):
        make_dataset(f"datasets/mnist/{part}", *random_samples(4, 1, (1, 28, 28)))


def job():
    make_dataset("train", *random_samples(4, seed=1))
    shutil.copytree("train", "test")
    Path("job.yaml").write_text(CONFIG)


def tables():
    Path("iris.csv").write_text("length,width,species\n1.5,2,setosa\n2.5,1,virginica\n")
    header = ",".join(f"x{i}" for i in range(12))
    rows = "".join(f"{i},{f'{i}.5,' * 12}{i}e5,{i}00\n" for i in range(4))
    for name in ("houses.csv", "new.csv"):
        Path(name).write_text(f"id,{header},price,rent\n{rows}")
    Path("xor.data").write_text("2 2 1\n0 0\n0\n0 1\n1\n")


def houses():
    tables()
    lockstep(
        "data", "create", "houses", "--csv", "houses.csv", "--target=price,rent", "--ignore=id"
    )
    Path("houses.yaml").write_text(blocks(ROOT / "docs/tables.md", "yaml")[0])
    lockstep("train", "houses.yaml", "data.train=houses", "run.device=cpu")


def readme():
    digits()
    picture_folders("photos/train", "photos/test")


def gpus():
    picture_datasets("datasets/imagenet/train", "datasets/imagenet/val")


def models():
    picture_datasets("pets/train", "pets/val")
    lockstep("train", "configs/imagenet/resnet50.yaml", "solver.steps=0", "run.device=cpu")
    Path("runs/resnet50/model.safetensors").rename("resnet50.safetensors")


def predicting():
    houses()
    picture_datasets("datasets/pets/val")
    data = ["data.train=datasets/pets/val", "data.test=null", "run.dir=runs/pets"]
    lockstep("train", "configs/pictures/small.yaml", *SHORT, *data)


def results():
    digits()
    save(photo(28, 28), "digit.png")
    lockstep("train", "configs/mnist/lenet.yaml", *SHORT)
    for name in ("a", "b", "sweep/one"):
        shutil.copytree("runs/lenet", f"runs/{name}")


def caffe():
    picture_folders()
    shutil.copy(IMPORTED / "caffe/old.prototxt", "deploy.prototxt")
    shutil.copy(IMPORTED / "caffe/old.caffemodel", "net.caffemodel")
    Path("synset_words.txt").write_text("".join(f"n{i} name\n" for i in range(5)))
    lay_out(CASES["sgd"])
    Path("examples/mnist").mkdir(parents=True)
    shutil.copy("solver.prototxt", "examples/mnist/lenet_solver.prototxt")
    Path("mean.binaryproto").rename("train.mean")
    net = Path("net.prototxt")
    net.write_text(net.read_text().replace("mean.binaryproto", "train.mean"))
    write_mean("mean.binaryproto", (3, 11, 10))


def darknet():
    picture_datasets("pets/train")
    for ending in ("cfg", "weights"):
        shutil.copy(IMPORTED / f"darknet/residual.{ending}", f"darknet19.{ending}")
    Path("names.list").write_text("cat\ndog\nfox\nowl\nrat\nbee\n")


def fann():
    shutil.copy(IMPORTED / "fann/rprop.net", "xor.net")
    Path("rows.csv").write_text("0,1,0,1\n")
    Path("xor.data").write_text("2 4 3\n0 0 0 0\n0 1 0\n0 1 0 1\n1 0 0\n")


def convnet():
    shutil.copy(IMPORTED / "convnet/layers.cfg", "layers.cfg")
    shutil.copy(IMPORTED / "convnet/parameters.cfg", "layer-params.cfg")
    make_dataset("datasets/cifar10/train", *random_samples(4, 1, (3, 14, 14), classes=2))


STAND_INS = {
    f.__name__: f
    for f in (readme, gpus, models, predicting, results, caffe, darknet, fann, convnet)
}
STAND_INS |= {"tables": houses, "clusters": job} | dict.fromkeys(
    ["building", "sweeps", "training"], digits
)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.stem)
def test_its_commands_run(page):
    """For two steps, on at most two CPU ranks. Downloads and SLURM have tests of their own."""
    STAND_INS.get(page.stem.lower(), lambda: None)()
    for words in commands(page):
        launched = any(word.endswith(("mpirun", "srun")) for word in words)
        words = words[words.index("lockstep") + 1 :]
        words = words[: words.index(">")] if ">" in words else words
        if words[:2] != ["data", "get"]:
            more = {"train": SHORT, "launch": ["--dry-run"]}.get(words[0], [])
            lockstep(*words, *more, ranks=2 if launched else None)
    for code in blocks(page, "python"):
        if "torch" not in code:
            exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
        anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
        assert not anchor or anchor in anchors, f"{file}#{anchor}"
