import pytest
from helpers import CONFIG, make_dataset, random_samples, started


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _nothing_left_running():
    yield
    while started:
        process = started.pop()
        process.kill()
        process.wait()


@pytest.fixture
def job(tmp_path):
    """job.yaml, with its datasets. 50 samples make batches of 16, 16, 16 and 2."""
    make_dataset("train", *random_samples(50, seed=1))
    make_dataset("test", *random_samples(21, seed=2))
    (tmp_path / "job.yaml").write_text(CONFIG)
