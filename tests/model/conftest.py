import pytest

from schedtree.model.c.emit import c_file
from schedtree.model.c.emit.changes import ChangedParts
from schedtree.model.tree.nests import nests_of


@pytest.fixture(autouse=True)
def rewritten_without_steps(request, monkeypatch):
    """With no steps an export is the file itself, which would leave tests of generated code nothing to check.

    So here the whole region is generated then, except in tests that are marked `keeps_text`.
    """
    changed_parts = c_file.changed_parts

    def at_least_all(original, program, tree):
        return changed_parts(original, program, tree) or [ChangedParts(program.origin.parts, nests_of(tree))]

    if not request.node.get_closest_marker("keeps_text"):
        monkeypatch.setattr(c_file, "changed_parts", at_least_all)
