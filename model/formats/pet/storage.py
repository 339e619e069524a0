"""pet's arrays, with each member of a structure as an array of its own."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import islpy as isl

from ...ir.program import Array
from ...support.isltools import OUT, SET, tuple_name
from ...tree.naming import fresh_name
from ...tree.yamldoc import Item

Path = tuple[tuple[str, int], ...]  # `s[i].a[j][k]` is (("s", 1), ("a", 2))


def path_of(space: isl.Space) -> Path:
    """pet writes `s[i].a[j]` as `s_a[s[i] -> a[j]]`."""
    if space.is_wrapping():
        inner = space.unwrap()
        return (*path_of(inner.domain()), *path_of(inner.range()))
    return ((tuple_name(space), space.dim(SET)),)


def completed(path: Path, depth: int) -> Path:
    """The path of a whole element, for an expression that gives only the first of `depth` subscripts."""
    *outer, (name, rank) = path
    return (*outer, (name, max(rank, depth - sum(rank for _, rank in outer))))


@dataclass(frozen=True)
class Declared:
    element_type: str | None = None
    is_local: bool = False


class Storage:
    def __init__(self, items: list[Item]) -> None:
        self.arrays: dict[str, Array] = {}
        self._declared: dict[Path, Declared] = {}
        self._members: dict[Path, list[Path]] = defaultdict(list)
        self._names: dict[Path, str] = {}
        for item in items:
            fields = item.fields()
            path = path_of(item.field("extent").isl(isl.Set).get_space())
            element_type = fields["element_type"].text() if "element_type" in fields else None
            is_local = ("declared" in fields and "exposed" not in fields) or "uniquely_defined" in fields
            if path not in self._declared and len(path) > 1:
                self._members[path[:-1]].append(path)
            self._declared[path] = Declared(element_type, is_local)
        self._plain = {path[0][0] for path in self._declared if len(path) == 1}

    def relations(self, relation: isl.Map, depth: int) -> list[tuple[str, isl.Map]]:
        """What an access touches in each array. Missing subscripts and members stand for all of them."""
        path = completed(path_of(relation.get_space().range()), depth)
        flat = relation.flatten_range()
        found = []
        for leaf in self._leaves(path):
            array = self._array(leaf)
            whole = flat.add_dims(OUT, array.rank - flat.dim(OUT))
            found.append((array.name, whole.set_tuple_name(OUT, array.name)))
        return found

    def _leaves(self, path: Path) -> list[Path]:
        return [leaf for member in self._members.get(path, ()) for leaf in self._leaves(member)] or [path]

    def _array(self, path: Path) -> Array:
        if path not in self._names:
            wanted = "_".join(name for name, _ in path)
            name = fresh_name(wanted, self.arrays.keys() | (self._plain if len(path) > 1 else set()))
            declared = self._declared.get(path, Declared())
            is_local = self._declared.get(path[:1], declared).is_local
            label = ".".join(name for name, _ in path if name)
            self._names[path] = name
            self.arrays[name] = Array(
                name,
                sum(rank for _, rank in path),
                declared.element_type,
                label if label != name else None,
                _element(path) if len(path) > 1 else None,
                live_out=not is_local,
            )
        return self.arrays[self._names[path]]


def _element(path: Path) -> tuple[str | int, ...]:
    parts: list[str | int] = []
    positions = count()
    for name, rank in path:
        parts.append(f".{name}" if parts and name else name)
        parts += (part for _ in range(rank) for part in ("[", next(positions), "]"))
    return tuple(parts)
