import pytest
import workloads


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DQMAP_DEBUG", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """The input of the reference Hadoop job."""
    workloads.lab(path := tmp_path_factory.mktemp("lab") / "dirty_orders.csv")
    return path
