"""What users get from pip: a wheel, or a git URL, in a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

FOLDERS = {
    "api": "schedtree",
    **{name: f"schedtree/{name}" for name in ("model", "explorer", "widgets", "examples")},
}
OPEN_THE_APP = """
import os, pty, select, sys
pid, terminal = pty.fork()
if not pid:
    os.execv(sys.argv[1], sys.argv[1:])
screen = b""
while b"legal" not in screen:
    assert select.select([terminal], [], [], 120)[0], screen
    screen += os.read(terminal, 65536)
os.kill(pid, 15)
"""
in_ci = pytest.mark.skipif(not os.environ.get("CI"), reason="set CI to install into new environments")


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, so that building leaves nothing in the checkout."""
    copy = tmp_path_factory.mktemp("source")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "-w",
        folder,
        shutil.copytree(source, folder / "source"),
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file_and_nothing_at_the_top(source, wheel):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (
        (package, name, path) for name, package in FOLDERS.items() for path in (source / name).rglob("*")
    )
    assert packed == {
        f"{package}/{path.relative_to(source / name)}" for package, name, path in files if path.is_file()
    }


@in_ci
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_a_new_environment_replays_and_opens_the_app(route, source, request, tmp_path):
    if route == "git":
        repository = shutil.copytree(source, tmp_path / "repository")
        for command in (
            ["init", "-q"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "all"],
        ):
            run("git", *command, cwd=repository)
    run(sys.executable, "-m", "venv", tmp_path / "env")
    scripts = tmp_path / "env" / "bin"
    run(
        scripts / "pip",
        "install",
        "-q",
        "--no-compile",
        f"git+file://{repository}" if route == "git" else request.getfixturevalue("wheel"),
    )
    (examples,) = (tmp_path / "env").glob("lib/*/site-packages/schedtree/examples")
    assert "#pragma omp parallel for" in run(
        scripts / "schedtree", "replay", examples / "gemm.sched", cwd=tmp_path
    )
    environment = {
        **os.environ,
        "XDG_STATE_HOME": str(tmp_path),
        "TERM": "xterm",
        "COLUMNS": "100",
        "LINES": "30",
    }
    run(
        sys.executable,
        "-c",
        OPEN_THE_APP,
        scripts / "schedtree",
        examples / "gemm.c",
        cwd=tmp_path,
        env=environment,
    )
