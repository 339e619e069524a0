import pytest


@pytest.fixture(autouse=True)
def own_journals(tmp_path, monkeypatch):
    """So that no test is offered the steps of another, or of the user."""
    monkeypatch.setenv("SCHEDTREE_STATE", str(tmp_path / "state"))
