import re
import runpy
import warnings

import pytest

from support import ROOT

GENERATOR = runpy.run_path(ROOT / "docs" / "generate.py")


@pytest.mark.parametrize("path", GENERATOR["GENERATED"])
def test_generated_file_is_current(path):
    """A new step works before it is listed, so its absence is only a reminder."""
    text, steps = (ROOT / path).read_text(encoding="utf-8"), GENERATOR["built_in_steps"]()
    listed = [step for step in steps if re.search(rf"^### {step.name}$|def {step.python_name}\(", text, re.M)]
    assert listed and text == GENERATOR["GENERATED"][path](listed), "run `make generated`"
    if listed != steps:
        warnings.warn(f"`make generated` would add new steps to {path}", stacklevel=1)
