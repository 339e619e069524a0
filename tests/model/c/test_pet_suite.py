"""pet's own tests, each of which comes with the model that pet gives."""

import pytest

import schedtree
from support import external
from support.pet_oracle import differences, expected_model, is_exact

REFUSED = {"decl3"}  # an array at the region's top whose size the region computes
# Where the two models differ on purpose, and in what.
DIFFERENT = {
    # pet trusts that `f(&x)` touches only x, or reads a summary from an attribute of its own.
    **dict.fromkeys(["QR", "arg", "array", "struct9"], "read write"),
    **dict.fromkeys(["summary", "summary2", "write", "write2"], "write"),
    # pet puts a variable's value in its place; here the text stays, and so does the read.
    **dict.fromkeys(
        ["assume5", "forward_substitution1", "forward_substitution3", "kill2", "propagate"], "read"
    ),
    # An integer that nothing changes is a parameter here, not memory.
    "quasi_affine": "read",
    # pet makes statements of an inline function's body; here the call is one, with the body's accesses.
    **dict.fromkeys([f"inline{number}" for number in range(1, 15)], "statements"),
    # An inner loop that may never end is one statement here.
    **dict.fromkeys(["unsigned1", "while_affine"], "statements"),
}


@pytest.mark.parametrize("path", external("SCHEDTREE_PET", "**/*.c"))
def test_model_is_pets(path):
    if "#pragma scop" not in path.read_text():
        pytest.skip("it has no marked region")
    if path.stem in REFUSED:
        with pytest.raises(schedtree.SchedtreeError, match=rf"{path.name}:\d+:\d+: "):
            schedtree.load(path)
        return
    session, model = schedtree.load(path), expected_model(path)
    assert session.verdict.legal and "\n" in session.export("c")
    if is_exact(model):
        assert differences(path, model, session.program) == DIFFERENT.get(path.stem, "").split()
