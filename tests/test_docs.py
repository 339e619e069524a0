"""The manual's examples give what it says that they give."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from schedtree.model import limits
from support import EXAMPLES, ROOT
from support.polly import POLLY_IS_MISSING

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/explain.md"])
def test_console_sessions(checkout, page):
    commands = [part.partition("\n") for block in blocks(page, "console") for part in block.split("$ ")[1:]]
    assert commands
    for command, _, shown in commands:
        if command.startswith("cd "):
            os.chdir(command.removeprefix("cd "))
            continue
        if command.startswith("schedtree polly") and POLLY_IS_MISSING:
            continue
        result = subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("…"))
        assert re.fullmatch(pattern, " ".join(result.stdout.split())), result.stdout


def test_python_examples(checkout):
    """In a process of their own, since they declare a step."""
    program = "\n".join(blocks("docs/python.md", "python"))
    assert "flow dependence" in subprocess.check_output([sys.executable, "-c", program], text=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_limit_is_stated():
    text = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = dict(re.findall(r"^\| `(\w+)` \| ([\d,]+) \|", text, re.M))
    assert stated == {name: f"{value:,}" for name, value in vars(limits).items() if name.isupper()}
