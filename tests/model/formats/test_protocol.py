"""A new format is one file in `formats/`."""

import sys

import pytest
from click.testing import CliRunner

import schedtree
from schedtree.explorer.commands.replay import command as replay
from schedtree.model import formats
from schedtree.model.session.export import offered_kinds
from schedtree.model.steps.reading import all_formats
from support.formats import CLEAN, document, session, trace

COUNTS = '''
"""The format `counts`: a heading, then a line `NAME COUNT` for each loop."""

import islpy as isl

from ..ir.document import Document
from ..ir.program import Program
from ..support.isltools import parse, sets_of, tuple_name
from ..tree.natural import natural_tree
from .protocol import ExportRequest, Format, FormatWriter, InputFile


def _write(request: ExportRequest) -> str:
    parts = sets_of(request.tree.instances)
    return "counts\\n" + "".join(f"{tuple_name(part)} {part.count_val()}\\n" for part in parts)


class CountsFormat(Format):
    name = "counts"
    extensions = (".cnt",)
    writer = FormatWriter(_write, (".cnt",), "how often each statement runs")

    def recognises(self, text: str, extension: str) -> bool:
        return text.startswith("counts\\n")

    def read(self, file: InputFile) -> Document:
        rows = [line.split() for line in file.text.splitlines() if " " in line]
        times = (f"{name}[i] -> [{k}, i] : 0 <= i < {count}" for k, (name, count) in enumerate(rows))
        schedule = parse(isl.UnionMap, "{ " + "; ".join(times) + " }", file.name)
        program = Program.bare(natural_tree(schedule.domain(), schedule), file.name)
        return Document.of(file.name, self.name, file.text, program)


FORMATS = [CountsFormat()]
'''
SAMPLE = "counts\nA 2\nB 1\n"


@pytest.fixture
def counts(tmp_path, monkeypatch):
    """Puts the file on the package's path, which is as good as in its folder."""
    (tmp_path / "counts_format.py").write_text(COUNTS)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    all_formats.cache_clear()
    yield
    all_formats.cache_clear()
    sys.modules.pop(f"{formats.__name__}.counts_format", None)


def test_a_new_format_is_recognised_by_content_extension_or_name(counts):
    assert document(SAMPLE).format == document("A 2\n", "loops.CNT").format == "counts"
    assert document("A 2\n", format="counts").region(0).by_name.keys() == {"A"}
    assert [document(text).format for text in CLEAN.values()] == list(CLEAN)


def test_a_new_format_takes_steps_and_is_written(counts, tmp_path):
    opened = session(SAMPLE)
    assert opened.export() == SAMPLE
    assert trace(opened.apply("reverse A.i").state.tree) == [("A", (1,)), ("A", (0,)), ("B", (0,))]
    assert offered_kinds(opened.state)[0].ending == ".out.cnt"

    (tmp_path / "p.yaml").write_text('domain: "{ S[i] : 0 <= i < 4 }"\nreads: ""\n')
    by_kind = CliRunner().invoke(replay, [str(tmp_path / "p.yaml"), "--emit", "counts"])
    schedtree.load(tmp_path / "p.yaml").save(tmp_path / "by_extension.cnt")
    assert by_kind.stdout == (tmp_path / "by_extension.cnt").read_text() == "counts\nS 4\n"


def test_use_tree_takes_a_new_format(counts, tmp_path):
    (tmp_path / "order").write_text("counts\nB 1\nA 2\n")
    opened = session(SAMPLE).apply(f"use-tree {tmp_path / 'order'}")
    assert trace(opened.state.tree) == [("B", (0,)), ("A", (0,)), ("A", (1,))]
