import asyncio
import inspect
from functools import partial

import pytest

from schedtree.model.session.remote import RootProcess
from support.terminal import GEMM, HEAT, running


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if inspect.iscoroutinefunction(test := pyfuncitem.obj):
        asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
        return True
    return None


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    monkeypatch.setenv("SCHEDTREE_STATE", str(tmp_path / ".state"))
    for name in "NO_COLOR", "SCHEDTREE_THEME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def root():
    """Shared, to import isl once. Its working directory is not the test's."""
    shared = RootProcess()
    yield shared
    shared.kill()


@pytest.fixture
def own_root(private):
    own = RootProcess()
    yield own
    own.kill()


@pytest.fixture
def start(root):
    return partial(running, root)


@pytest.fixture
def gemm(tmp_path):
    (tmp_path / "gemm.c").write_text(GEMM)
    return tmp_path / "gemm.c"


@pytest.fixture
def heat(tmp_path):
    (tmp_path / "heat.c").write_text(HEAT)
    return tmp_path / "heat.c"
