"""OpenScop's constraint matrices as isl maps, and back."""

from collections.abc import Iterator, Sequence

import islpy as isl

from ...support.isltools import CONTEXT, IN, OUT, PARAM
from .syntax import Matrix

_DIV, _CONSTANT = isl.dim_type.div, isl.dim_type.cst


def to_map(matrix: Matrix, parameters: Sequence[str]) -> isl.Map:
    """The matrix as a map with unnamed tuples. Its variables get names that no parameter can have."""
    outputs = [f"_o{i}" for i in range(matrix.outputs)]
    inputs = [f"_i{i}" for i in range(matrix.inputs)]
    hidden = [f"_l{i}" for i in range(matrix.locals)]
    columns = [f"*{name}" for name in (*outputs, *inputs, *hidden, *parameters)] + [""]
    constraints = " and ".join(
        "0"
        + "".join(f" {k:+}{name}" for k, name in zip(row[1:], columns, strict=True) if k)
        + _COMPARISON[row[0]]
        for row in matrix.rows
    )
    if hidden and constraints:
        constraints = f"exists ({', '.join(hidden)} : {constraints})"
    text = (
        f"[{', '.join(parameters)}] -> {{ [{', '.join(inputs)}] -> [{', '.join(outputs)}] : {constraints} }}"
    )
    relation = isl.Map.read_from_str(CONTEXT, text)
    for position in range(matrix.outputs):
        relation = relation.set_dim_name(OUT, position, f"i{position}")
    return relation


_COMPARISON = {0: " = 0", 1: " >= 0"}


def to_matrices(relation: isl.Map) -> tuple[Matrix, ...]:
    """A matrix for each disjunct of the relation. The empty relation is the single row 0 = 1."""
    shape = relation.dim(OUT), relation.dim(IN)
    count = relation.dim(PARAM)
    parts = tuple(
        Matrix(*shape, part.dim(_DIV), count, tuple(_rows(part)))
        for part in relation.get_basic_maps()
        if not part.is_empty()
    )
    return parts or (Matrix(*shape, 0, count, ((0, *[0] * (sum(shape) + count), 1),)),)


def _rows(part: isl.BasicMap) -> Iterator[tuple[int, ...]]:
    """The constraints as rows. Equalities are ordered by output, with coefficient -1, as Clay expects."""
    order = OUT, IN, _DIV, PARAM, _CONSTANT
    equalities = [
        row if next(filter(None, row), 0) < 0 else [-k for k in row]
        for row in _numbers(part.equalities_matrix(*order))
    ]
    for row in sorted(equalities, key=lambda row: [k == 0 for k in row]):
        yield (0, *row)
    for row in _numbers(part.inequalities_matrix(*order)):
        yield (1, *row)


def _numbers(matrix: isl.Mat) -> list[list[int]]:
    return [
        [matrix.get_element_val(row, column).to_python() for column in range(matrix.cols())]
        for row in range(matrix.rows())
    ]
