"""Which pairs of a write and a later read really pass a value, because no other write lies between them."""

import islpy as isl

from ..ir.program import Program
from ..ir.statements import Access, Statement
from ..support.isltools import OUT, maps_of, union_of_maps, value_of
from ..support.memo import recent_memo
from ..tree.nests import Nest
from ..tree.timeline import padded
from .dataflow import Uses, accesses_to
from .dependences import Conflict, dependences_of


def direct_flow(program: Program, conflict: Conflict, meetings: isl.Map) -> isl.Map:
    """The part of `meetings`, a map `[write -> read] -> element`, where the read can see that write."""
    dependences = dependences_of(program)
    nest = dependences.nests[dependences.nest_number[conflict.source.name]]
    try:
        flows = _flows_into(program, conflict.sink, conflict.second, nest)
    except isl.Error:  # its dataflow analysis fails on some strided loops; the pairs conflict all the same
        return meetings
    direct = maps_of(flows.intersect(isl.UnionMap.from_map(meetings)))
    return direct[0] if direct else isl.Map.empty(meetings.get_space())


@recent_memo
def _flows_into(program: Program, sink: Statement, read: Access, first: Nest) -> isl.UnionMap:
    """Exact dataflow to one read, from the nests between `first` and the read's own. Others cannot interfere."""
    dependences = dependences_of(program)
    number = dependences.nest_number
    nests = range(dependences.nests.index(first), number[sink.name] + 1)
    writes = [(s, a) for s, a in accesses_to(program, read.array) if a.writes and number.get(s.name) in nests]
    times = [
        inside.insert_dims(OUT, 0, 1).fix_val(OUT, 0, value_of(number[name]))
        for name in {sink.name, *(statement.name for statement, _ in writes)}
        if (inside := dependences.times(name)) is not None
    ]
    length = max((part.dim(OUT) for part in times), default=0)
    uses = Uses.of([*writes, (sink, read)])
    info = isl.UnionAccessInfo.from_sink(uses.reads).set_must_source(uses.must_writes)
    info = info.set_may_source(uses.may_writes).set_schedule_map(
        union_of_maps(padded(t, length) for t in times)
    )
    return info.compute_flow().get_full_may_dependence().uncurry()
