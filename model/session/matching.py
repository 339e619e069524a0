"""Records what a region holds, and finds that region and its statements again in an edited file."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from ..ir.document import Document, OutlineQuery, digest_of
from ..ir.program import Program
from ..ir.statements import Statement
from ..support.errors import SchedtreeError
from ..support.memo import memo
from ..tree.cursor import Cursor
from .records import RecordedCode, RegionRecord, StatementRecord

Pairs = dict[int, int]  # from a position in the recorded list to one in today's
_TOKEN = re.compile(
    r"""/\*.*?\*/|//[^\n]*|\\\r?\n|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.?\d(?:[eEpP][-+]|[\w.])*|\w+|\S)""",
    re.DOTALL,
)
_EXCERPT = 48  # characters


def record_of(document: Document, regions: Iterable[int]) -> RecordedCode:
    return RecordedCode(document.rules, tuple(region_record(document, n) for n in dict.fromkeys(regions)))


def region_record(document: Document, number: int) -> RegionRecord:
    content, own = _content(document.region(number)), document.outline(number)
    others = document.first_outlines(OutlineQuery(copies_of=number))
    siblings = document.regions_of(own.function)
    return replace(
        content,
        number=number,
        function=own.function,
        siblings=tuple(document.outline(each).digest for each in siblings),
        position=siblings.index(number),
        copies=sum(each.digest == own.digest and each.function != own.function for each in others),
    )


def find_region(record: RegionRecord, document: Document) -> int:
    """The number that a recorded region has now. Raises SchedtreeError if it is gone or ambiguous."""
    numbers = document.regions_of(record.function)
    if not numbers:
        return _in_renamed_function(record, document)
    digests = [document.outline(number).digest for number in numbers]
    pairs = _pair_equal(record.siblings, digests, {})
    _pair_between_neighbours(record.siblings, digests, pairs, twins=True)
    if record.position in pairs:
        return numbers[pairs[record.position]]
    # It was edited or removed. A region that is still what a sibling was cannot be it.
    missing = [at for at in range(len(record.siblings)) if at not in pairs]
    after = max((now for at, now in pairs.items() if at < record.position), default=-1)
    before = min((now for at, now in pairs.items() if at > record.position), default=len(numbers))
    scores = {}
    for at in sorted(set(range(len(numbers))).difference(pairs.values())):
        score = _likeness(record, region_record(document, numbers[at]))
        if score[0] or after < at < before:  # one that has moved has to show an unchanged statement
            scores[numbers[at]] = score
    if not scores:
        raise _not_found(record, document, "is gone")
    candidates = list(scores)
    best = [number for number in candidates if scores[number] == max(scores.values())]
    if (
        len(missing) == len(candidates)
        and (in_its_place := candidates[missing.index(record.position)]) in best
    ):
        return in_its_place
    if not any(scores[best[0]]):
        raise _not_found(record, document, "is gone")
    if len(missing) > 1 or len(best) > 1:
        raise _not_found(record, document, "is ambiguous now")
    return best[0]


def pair_statements(old: Sequence[StatementRecord], new: Sequence[StatementRecord]) -> Pairs:
    """Pair the statements that are the same, or surely an edit of each other. The rest stay unpaired."""

    def keys(key: Callable[[StatementRecord], Hashable]) -> tuple[list[Hashable], list[Hashable]]:
        return list(map(key, old)), list(map(key, new))

    exact = keys(lambda each: (each.loops, each.text))
    pairs = _pair_equal(*exact, {})
    # A label stays with its statement, but S0, S1, … are only positions.
    _pair_equal(*keys(lambda each: object() if re.fullmatch(r"S_?\d+", each.name) else each.name), pairs)
    _pair_between_neighbours(*exact, pairs, twins=True)
    _pair_between_neighbours(*keys(lambda each: (each.loops, each.form)), pairs, twins=True)
    _pair_between_neighbours(*keys(lambda each: (each.loops, each.writes)), pairs, twins=False)
    return _pair_equal(*keys(lambda each: each.text), pairs)


def _pair_equal(old: Sequence[Hashable], new: Sequence[Hashable], pairs: Pairs) -> Pairs:
    """Add the pairs whose key occurs once in each list."""
    before, after, taken = _positions(enumerate(old)), _positions(enumerate(new)), set(pairs.values())
    for key, (first, *others) in before.items():
        if not others and len(after[key]) == 1 and first not in pairs and after[key][0] not in taken:
            pairs[first] = after[key][0]
    return pairs


def _pair_between_neighbours(
    old: Sequence[Hashable], new: Sequence[Hashable], pairs: Pairs, twins: bool
) -> None:
    """Add the pairs of equal keys that stand between the same paired neighbours.

    With `twins`, several of one key are paired in order if there are as many as before.
    """
    before = _unpaired(old, {at: at for at in pairs})
    after = _unpaired(new, {now: at for at, now in pairs.items()})
    for place, some in before.items():
        if len(some) == len(after[place]) and (twins or len(some) == 1):
            pairs.update(zip(some, after[place], strict=True))


def _unpaired(keys: Sequence[Hashable], paired: Pairs) -> dict[Hashable, list[int]]:
    """The unpaired positions, grouped by their key and their nearest paired neighbours."""
    placed: list[tuple[int, Hashable]] = []
    previous, waiting = None, list[int]()
    for at in range(len(keys) + 1):
        if at in paired or at == len(keys):
            placed += [(each, (keys[each], previous, paired.get(at))) for each in waiting]
            previous, waiting = paired.get(at), []
        else:
            waiting.append(at)
    return _positions(placed)


def _positions(keyed: Iterable[tuple[int, Hashable]]) -> dict[Hashable, list[int]]:
    found = defaultdict(list)
    for at, key in keyed:
        found[key].append(at)
    return found


def _likeness(old: RegionRecord, new: RegionRecord) -> tuple[int, int]:
    """How many statements are unchanged, and how many are paired at all."""
    pairs = pair_statements(old.statements, new.statements)
    return sum(old.statements[a].text == new.statements[b].text for a, b in pairs.items()), len(pairs)


def _in_renamed_function(record: RegionRecord, document: Document) -> int:
    """The region in a function of another name whose regions are unchanged, unless there was such a one before."""
    functions = [
        numbers
        for numbers in map(document.regions_of, dict.fromkeys(each.function for each in document.outlines))
        if tuple(document.outlines[number].digest for number in numbers) == record.siblings
    ]
    if record.copies or len(functions) != 1:
        raise _not_found(record, document, "is gone")
    return functions[0][record.position]


def _not_found(record: RegionRecord, document: Document, what: str) -> SchedtreeError:
    region = f"the region of {record.function}" if record.function else "the region"
    return SchedtreeError(
        f"{region} that the steps were taken on {what}; the regions are{document.listed_regions}",
        document.name,
    )


@memo
def _content(program: Program) -> RegionRecord:
    """The part of a region's record that follows from the region alone."""
    order = {statement.name: at for at, statement in enumerate(program.statements)}
    loops: dict[str, tuple[str, ...]] = {}
    shape: list[str] = []
    for cursor in Cursor(program.tree).walk():
        names = (
            sorted(cursor.names_below, key=lambda n: (order.get(n, -1), n)) if cursor.kind == "leaf" else []
        )
        for name in names:
            loops.setdefault(name, tuple(loop.member.name_for(name) for loop in cursor.outer_loops))
        shape += [str(cursor.depth), cursor.kind, *(loop.name for loop in cursor.loops)]
        shape += [str(order.get(name, name)) for name in names]
    statements = tuple(_statement(program, each, loops.get(each.name, ())) for each in program.statements)
    return RegionRecord(0, "", (), 0, 0, digest_of(shape), statements)


def _statement(program: Program, statement: Statement, loops: tuple[str, ...]) -> StatementRecord:
    """A statement without text is known only by its name."""
    text = statement.source_text
    tokens = [token for token in _TOKEN.findall(text) if token] or [statement.name]
    form = ["0" if re.match(r"\.?\d", token) else token for token in tokens]
    written = sorted({program.label(a.array) for a in statement.accesses or () if a.writes and not a.callee})
    excerpt = re.sub(r"[^ -~]", "?", " ".join(text.split()))
    if len(excerpt) > _EXCERPT:
        excerpt = f"{excerpt[:_EXCERPT]}..."
    writes = digest_of(written if text and written else tokens)
    return StatementRecord(statement.name, loops, digest_of(tokens), digest_of(form), writes, excerpt)
