"""Regions are numbered only as far as they are asked for, with the same numbers as when all are."""

from pathlib import Path

import pytest

import schedtree
from schedtree.model.c.extract import file
from schedtree.model.session.matching import region_record

SOURCE = """void first(int n, double *a) { for (int i = 0; i < n; i++) a[i] = 1; }
void split(int n, double *a) {
  for (int i = 0; i < n; i++) a[i] = 2;
#define TWO 2
  for (int i = 0; i < n; i++) a[i] = 3;
}
void none(void) {}
void other(int n, double *a) { for (int i = 0; i < n; i++) a[i] = 4; }
void copy(int n, double *a) { for (int i = 0; i < n; i++) a[i] = 4; }
void last(int n, double *a) { for (int i = 0; i < n; i++) a[i] = 5; }
"""


@pytest.fixture
def modelled(monkeypatch, tmp_path):
    """The names of the functions that have been modelled."""
    monkeypatch.chdir(tmp_path)
    Path("k.c").write_text(SOURCE)
    names, model_region = set(), file.model_region
    monkeypatch.setattr(file, "model_region", lambda *given: names.add(given[-1]) or model_region(*given))
    return names


@pytest.mark.parametrize(
    ("path", "number", "needed"),
    [("k.c", 0, {"first"}), ("k.c:5", 2, {"first", "split"}), ("k.c:other", 3, {"first", "split", "other"})],
)
def test_later_functions_are_not_modelled(modelled, path, number, needed):
    state = schedtree.load(path).state
    assert (state.region, modelled) == (number, needed)
    functions = [outline.function for outline in state.document.outlines]
    assert functions == ["first", "split", "split", "other", "copy", "last"]


def test_a_record_counts_a_copy_in_a_later_function(modelled):
    document = schedtree.load("k.c:other").state.document
    assert region_record(document, 3).copies == 1
    assert "last" not in modelled
