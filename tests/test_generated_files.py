import runpy

import pytest

from support import ROOT

GENERATED = runpy.run_path(ROOT / "docs" / "generate.py")["GENERATED"]


@pytest.mark.parametrize("path", GENERATED)
def test_generated_file_is_current(path):
    assert (ROOT / path).read_text(encoding="utf-8") == GENERATED[path](), "run `make generated`"
