"""A region's parameters, and what the model relies on about them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import islpy as isl

from ...ir.program import Parameter
from ...support.isltools import ANY_PARAMETERS, KEYWORDS, PARAM
from ...tree.naming import fresh_name
from ..parse.syntax import CNode, CType

# An assumption is worth making if it holds for some parameter values in this range.
_USUAL, _SMALL = (8, 1 << 20), (8, 100)
# A constraint that holds whenever the parameters are this small is left to the exported test alone.
_MODEST = 1 << 24
_MOST_DIVISIONS = 2  # with more of them in a condition, isl can take for ever to negate it
_WIDE = CType("integer", "long long", "long long", 64, signed=True)


@dataclass(frozen=True, eq=False)
class Invariant:
    """An integer expression that keeps its value throughout the region."""

    name: str
    parameter: Parameter
    least: int
    most: int
    node: CNode | None  # None for a product of other parameters
    known: int | None  # its value with the macros as they are now
    readable: isl.Set | None = None  # it is safe to compute only for these values of earlier parameters


def isl_name(wanted: str, taken: Collection[str] = ()) -> str:
    """A name that isl's parser accepts."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", wanted)
    if name != wanted:
        name = name.strip("_")
    if not re.match(r"[A-Za-z_]", name):
        name = f"v{name}"
    return fresh_name(f"{name}_" if name.lower() in KEYWORDS else name, taken)


def parameter_names(value: isl.Set | isl.Map | isl.PwAff) -> list[str]:
    """The parameters that a value really depends on."""
    used = (i for i in range(value.dim(PARAM)) if value.involves_dims(PARAM, i, 1))
    return [value.get_dim_name(PARAM, i) or "" for i in used]


def has_huge_numbers(value: isl.Set | isl.PwAff) -> bool:
    """Whether code for it would need more than 64 bits."""
    return re.search(r"\d{19}", str(value)) is not None


def is_hard_to_negate(points: isl.Set) -> bool:
    return any(piece.dim(isl.dim_type.div) > _MOST_DIVISIONS for piece in points.get_basic_sets())


def box(bounds: Iterable[tuple[str, int, int]]) -> isl.Set:
    return _box(tuple(bounds))


@lru_cache(maxsize=1024)
def _box(bounds: tuple[tuple[str, int, int], ...]) -> isl.Set:
    names = ", ".join(name for name, _, _ in bounds)
    return isl.Set(f"[{names}] -> {{ : {' and '.join(f'{a} <= {name} <= {b}' for name, a, b in bounds)} }}")


class Parameters:
    """The parameters found so far, and the constraints on them that the export will test."""

    def __init__(self, identifiers: Collection[str]) -> None:
        self.by_name: dict[str, Invariant] = {}
        self.relied = ANY_PARAMETERS  # to undo assumptions, put the earlier value back
        self._by_text: dict[str, Invariant] = {}
        self._identifiers = identifiers

    def add(
        self,
        text: str,
        c_type: CType,
        node: CNode | None,
        known: int | None,
        is_operand: bool,
        readable: isl.Set | None = None,
        is_entry_value: bool = False,
    ) -> Invariant:
        key = "".join(text.split())
        if key not in self._by_text:
            words = text.replace("(long long)", "").lstrip("*").replace("*", " times ").replace("->", ".")
            name = isl_name(f"{words}_start" if is_entry_value else words, self.by_name)
            while name != text and name in self._identifiers:
                name = isl_name(f"{name}_", self.by_name)
            operand = text if is_operand else f"({text})"
            if c_type.most < 1 << 31:
                parameter = Parameter(operand)
            elif c_type.signed:
                parameter = Parameter(operand, c_type.canonical)
            else:
                parameter = Parameter(f"(long long){operand}", "long long")
            parameter = replace(parameter, is_entry_value=is_entry_value)
            most = min(c_type.most, (1 << 63) - 1)
            invariant = Invariant(name, parameter, c_type.least, most, node, known, readable)
            self._by_text[key] = self.by_name[name] = invariant
        return self._by_text[key]

    def product(self, one: isl.PwAff, other: isl.PwAff) -> Invariant:
        """The parameter that stands for the product of two functions of the parameters."""
        first, second = sorted(map(self.text, (one, other)))
        return self.add(f"(long long){first} * {second}", _WIDE, None, None, False)

    def ranges(self, names: Iterable[str]) -> isl.Set:
        """The values that the types of these parameters allow."""
        return box((name, self.by_name[name].least, self.by_name[name].most) for name in names)

    def is_impossible(self, points: isl.Set) -> bool:
        if points.is_empty():
            return True
        possible = self.ranges(parameter_names(points)).intersect(self.relied)
        return points.intersect_params(possible).is_empty()

    def exclude(self, bad: isl.Set, where: isl.Set, small: bool = False) -> bool:
        """Rely on no point of `where` being `bad`, unless that would rule out ordinary (or `small`) sizes."""
        bad = bad.intersect(where)
        if self.is_impossible(bad):
            return True
        reached = where.params().remove_divs()
        good = bad.params().remove_divs().complement().gist(reached).coalesce()
        good = good.gist(self.ranges(parameter_names(good)))
        usual = self.usual(parameter_names(good), small)
        relied = self.relied.intersect(good).coalesce()
        if relied.intersect(reached).intersect(usual).is_empty():
            return False
        self.relied = relied
        return True

    def usual(self, names: Iterable[str], small: bool = False) -> isl.Set:
        """The ordinary (or `small`) values of these parameters."""
        return box((name, *self._usual(name, small)) for name in names)

    def is_usual(self, condition: isl.Set) -> bool:
        """Whether it holds for all ordinary sizes, as when it only says that loops are not empty."""
        if is_hard_to_negate(condition):
            return False
        return self.usual(parameter_names(condition)).is_subset(condition)

    def simplified(self, points: isl.Set) -> isl.Set:
        """The set without traces of modular arithmetic that make no difference for possible parameter values."""
        possible = self.ranges(parameter_names(points)).intersect(self.relied)
        points = points.intersect_params(possible).detect_equalities().coalesce()
        hull = points.remove_divs().coalesce()
        if not hull.is_subset(points):
            hull = points
        elif hull.n_basic_set() > 1 and (convex := isl.Set.from_basic_set(hull.simple_hull())).is_subset(
            points
        ):
            hull = convex
        return hull.gist_params(possible).coalesce()

    def pin(self, value: isl.PwAff) -> isl.PwAff | None:
        """Rely on the macros in a value staying as they are, for a stride or a divisor has to be a number."""
        names = parameter_names(value)
        known = [(name, k, k) for name in names if (k := self.by_name[name].known) is not None]
        relied = self.relied.intersect(box(known))
        if len(known) < len(names) or relied.is_empty():
            return None
        self.relied = relied
        return value.gist_params(box(known))

    def text(self, value: isl.PwAff) -> str:
        """C for a function of the parameters, safe as an operand."""
        value = value.project_domain_on_params()
        build = isl.AstBuild.from_context(ANY_PARAMETERS.align_params(value.get_space()))
        text = build.expr_from_pw_aff(value).to_C_str()
        names = {name: invariant.parameter.text for name, invariant in self.by_name.items()}
        return re.sub(
            r"\w+", lambda word: names.get(word[0], word[0]), text if text.isidentifier() else f"({text})"
        )

    def modest(self) -> isl.Set:
        """The assumptions, less those that only guard against huge values."""
        small = box((name, -_MODEST, _MODEST) for name in parameter_names(self.relied))
        if self.relied.intersect(small).is_empty():
            return self.relied
        return self.relied.gist(small).union(self.relied).coalesce().drop_unused_params()

    def is_product(self, name: str) -> bool:
        return name in self.by_name and "*" in self.by_name[name].parameter.text

    def _usual(self, name: str, small: bool) -> tuple[int, int]:
        known = self.by_name[name].known
        return (known, known) if known is not None else _SMALL if small else _USUAL
