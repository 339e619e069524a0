"""Helpers that several test modules share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
EXAMPLES = ROOT / "examples"


def external(variable, pattern):
    """Test parameters for the files of a public suite, or one skip that names the variable to set."""
    folder = os.environ.get(variable)
    if not folder:
        return [pytest.param(None, id="unset", marks=pytest.mark.skip(reason=f"set {variable} to run this"))]
    files = sorted(Path(folder).glob(pattern))
    assert files, f"{variable}={folder} holds no {pattern}"
    return [pytest.param(file, id=str(file.relative_to(folder))) for file in files]
