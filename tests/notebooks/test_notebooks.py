import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT
from support.lab import PATIENCE, kernel_environment

# What each notebook's text promises that its cells will show.
PROMISED = {
    "1-tour.ipynb": ["'B[k][j]': '1 row'", "cannot parallel S1.k", "vectorize S1.j"],
    "2-stencil.ipynb": [
        "distance (1, -1)",
        'data-arrows="violated"',
        "After skew x t",
        "omp parallel for",
        "same results",
    ],
    "3-surgery.ipynb": ["(0, 0, 1, 0)", "illegal", "Row into Init, Sum", "an extension adds Fetch"],
    "4-search.ipynb": ["to 0", "the original's speed"],
    "5-numpy.ipynb": [
        "[1999, :], but its shape is (1500, 1024)",
        "as NumPy has it: True",
        "on your data",
        "per loop",
    ],
}


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Runs a notebook in a new kernel, and gives all its outputs."""
    for name, value in kernel_environment(tmp_path).items():
        monkeypatch.setenv(name, value)

    def run(notebook, **options):
        place = {"metadata": {"path": tmp_path}}
        NotebookClient(
            notebook, timeout=PATIENCE, startup_timeout=PATIENCE, resources=place, **options
        ).execute()
        return [output for cell in notebook.cells for output in cell.get("outputs", ())]

    return run


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_notebook_runs(path, execute):
    outputs = execute(nbformat.read(path, as_version=4))
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    shown = "".join(str(part) for o in outputs for part in (o.get("text"), *o.get("data", {}).values()))
    assert [text for text in PROMISED[path.name] if text not in shown] == []


def test_the_cell_magic(execute):
    cells = [
        "%load_ext schedtree",
        "%%scop mine -DSTEP=2\nfor (int i = 0; i < n; i += STEP)\n  A[i] = 0;",
        "print(mine.program.statements[0].span, mine.code())",
        "%%scop\nfor (int i = 0; i < n; i++)\n  A[i] = ;",
        "%%scop s -fplugin=x\nA[0] = 0;",
        "%%scop\nfor (int i = 0; i < n; i++)\n  for (int j = 0; j < m; i++)\n    A[i][j] = 0;",
        "%%scop\nA[0] = 0;\nfor (int i = 0; i < n; i++) {\n  A[i] = 0;",
        "%%scop\nfor (int i = 0; i < n; i++) {\n  A[i] = 0;\n}\n}",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    loaded, printed, bad_code, bad_flag, no_loops, unclosed, stray = execute(notebook, allow_errors=True)
    assert "text/html" in loaded.data
    assert printed.text.startswith("cell.c:3 for (int i = 0; i < n; i += 2)")
    assert bad_code.text.startswith("UsageError: cell.c:3")
    assert "not a flag" in bad_flag.text
    assert "because its body changes i" in no_loops.data["text/html"]
    assert "cell.c:3:29: this '{' is never closed" in unclosed.text
    assert "cell.c:5:1: this '}' closes no '{'" in stray.text
