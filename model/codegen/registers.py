"""Keeps the elements that an unrolled loop body uses several times in variables.

Unrolling pays only if the copies share loads and stores. A compiler does not share them where it cannot
tell that `A[i][j]` and `A[k][j]` differ, or two pointers; the model can.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, count

import islpy as isl

from ..ir.program import Program
from ..ir.statements import Counter, Mode, Reference, holes
from .expressions import mentions, terms_of
from .generate import taken_names
from .syntax import Block, Expr, For, If, Item, Op, Run

# Without calls and macros every reference is evaluated, up to the first `?`.
_ARITHMETIC = re.compile(r"(?:[-+*/%=<>!?:()\s]|(?<![\w.])\.?\d[\w.]*+)*+;?\s*")
_MOST_RUNS = 256


@dataclass
class _Element:
    array: str
    where: isl.Set  # with the loop variables as parameters
    uses: list[tuple[Run, Reference]] = field(default_factory=list)
    is_loaded: bool = False  # whether its first statement reads it
    is_written: bool = False
    is_certain: bool = False  # whether some use is not under a condition


def with_registers(program: Program, block: Block, variables: tuple[str, ...] = ()) -> Block:
    return tuple(_item(program, item, variables) for item in block)


def _item(program: Program, item: Item, variables: tuple[str, ...]) -> Item:
    # The iterations of a reduction share elements, and each update of one has to stay atomic.
    if isinstance(item, Run) or (isinstance(item, For) and item.reductions):
        return item
    if isinstance(item, If):
        then, otherwise = (with_registers(program, side, variables) for side in (item.then, item.otherwise))
        return If(item.test, then, otherwise)
    if isinstance(item, For):
        variables += (item.variable,)
        body = [run for run in item.body if isinstance(run, Run)]
        is_unrolled = len({run.name for run in body}) < len(body) == len(item.body) <= _MOST_RUNS
        if is_unrolled and all(map(_is_plain, body)):
            return _promoted(program, item, body, variables)
    return replace(item, body=with_registers(program, item.body, variables))


def _is_plain(run: Run) -> bool:
    """One assignment of arithmetic, in whose text each access has a place."""
    statement = run.statement
    if not statement or not statement.text or statement.hidden_counters or statement.accesses is None:
        return False
    references = [part for part in statement.text if isinstance(part, Reference)]
    words = " ".join(part for part in statement.text if isinstance(part, str))
    if not references or not _ARITHMETIC.fullmatch(words) or re.search(r"\+\+|--", words):
        return False
    accesses = dict(enumerate(statement.accesses))
    return (
        all(access.is_certain and not access.callee for access in accesses.values())
        and all(
            a.mode is Mode.WRITE and at in references[0].accesses for at, a in accesses.items() if a.writes
        )
        and {at for reference in references for at in reference.accesses} == accesses.keys()
        and sum(isinstance(hole, Reference) for hole in holes(statement.text)) == len(references)
        and all(map(_is_linear, run.coordinates))
    )


def _promoted(program: Program, loop: For, body: list[Run], variables: tuple[str, ...]) -> Item:
    test = loop.test
    if not isinstance(test, Op) or test.args[0] != loop.variable:
        return loop
    names = (f"r{n}" for n in count() if f"r{n}" not in variables and f"r{n}" not in taken_names(program))
    registers: dict[tuple[int, Reference], str] = {}
    loads: tuple[list[Run], list[Run]] = ([], [])  # inside the loop, and around it
    stores: tuple[list[Run], list[Run]] = ([], [])
    for element in _separate_elements(program, body, variables):
        run, reference = element.uses[0]
        counters = (run.value(hole) for hole in holes((reference,)) if isinstance(hole, Counter))
        is_fixed = not mentions(Op("", (*counters, *run.subscripts.get(reference, ()))), loop.variable)
        c_type = program.arrays[element.array].element_type
        if not (c_type and element.is_certain and (is_fixed or len(element.uses) > 1)):
            continue
        name = next(names)
        registers |= {(id(user), use): name for user, use in element.uses}
        value = (" = ", reference) if element.is_loaded else ()
        loads[is_fixed].append(_saying(run, f"{c_type} {name}", *value, ";"))
        stores[is_fixed].extend([_saying(run, reference, f" = {name};")] * element.is_written)
    for run in body:
        assert run.statement and run.statement.text
        parts = (
            registers.get((id(run), p), p) if isinstance(p, Reference) else p for p in run.statement.text
        )
        loads[False].append(_saying(run, *parts))
    loop = replace(loop, body=(*loads[False], *stores[False]))
    if not loads[True]:
        return loop
    return If(Op(test.op, (loop.start, test.args[1])), (*loads[True], loop, *stores[True]), ())


def _separate_elements(program: Program, body: list[Run], variables: tuple[str, ...]) -> Iterator[_Element]:
    """Those of the arrays in which no written element can be another one in the same iteration."""
    arrays: dict[str, dict[str, _Element]] = {}
    running = program.valid_parameters
    for run in body:
        statement = run.statement
        assert statement and statement.text and statement.accesses
        instance, is_certain = _instance(run, variables), True
        running = running.intersect(instance.intersect(statement.domain).params())
        for part in statement.text:
            is_certain &= not (isinstance(part, str) and "?" in part)
            if isinstance(part, Reference) and part.accesses:
                accesses = [statement.accesses[index] for index in part.accesses]
                where = instance.apply(accesses[0].relation.gist_domain(statement.domain))
                known = arrays.setdefault(accesses[0].array, {})
                element = known.setdefault(
                    str(where.drop_unused_params()), _Element(accesses[0].array, where)
                )
                element.uses.append((run, part))
                element.is_loaded |= element.uses[0][0] is run and not all(a.writes for a in accesses)
                element.is_written |= any(a.writes for a in accesses)
                element.is_certain |= is_certain
    for array, elements in arrays.items():
        pairs = (pair for pair in combinations(elements.values(), 2) if any(e.is_written for e in pair))
        is_exact = all(e.where.dim(isl.dim_type.set) and e.where.is_singleton() for e in elements.values())
        are_apart = (a.where.intersect(b.where).intersect_params(running).is_empty() for a, b in pairs)
        if array in program.arrays and is_exact and all(are_apart):
            yield from elements.values()


def _instance(run: Run, variables: tuple[str, ...]) -> isl.Set:
    sums = [terms_of(coordinate) for coordinate in run.coordinates]
    names = list(dict.fromkeys(str(term) for terms in sums for term in terms if term != 1))
    spelled: dict[Expr, str] = {1: "", **{name: f"p{at}" for at, name in enumerate(names)}}
    point = ", ".join(" + ".join(f"{n}{spelled[term]}" for term, n in terms.items()) for terms in sums)
    instance = isl.Set(f"[{', '.join(spelled[name] for name in names)}] -> {{ [{point}] }}")
    for at, name in enumerate(names):
        instance = instance.set_dim_name(isl.dim_type.param, at, f"#{name}" if name in variables else name)
    return instance.set_tuple_name(run.name)


def _is_linear(value: Expr) -> bool:
    return not any(isinstance(term, Op) for term in terms_of(value))


def _saying(run: Run, *text: str | Counter | Reference) -> Run:
    assert run.statement
    return replace(run, statement=replace(run.statement, text=text))
