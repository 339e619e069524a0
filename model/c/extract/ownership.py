"""What is known about the memory of a `std::vector`: no two vectors share an element."""

from __future__ import annotations

from .places import INDEX, LOAD, MemoryPlace


def is_bookkeeping(place: MemoryPlace) -> bool:
    """Whether it is a container's size or pointer that no pointer of the program can reach."""
    access = place.steps[-1].access if place.steps else None
    return access is not None and access.container in ("vector", "array")


def is_in_vector(place: MemoryPlace) -> bool:
    return _is_owning(place, place.start - 1)


def has_own_rows(place: MemoryPlace) -> bool:
    """Whether other indices on the way to it lead to another vector, as in a vector of vectors."""
    borrowed = _loads(place, owning=False)
    return is_in_vector(place) and _stays_first(place, borrowed[-1] if borrowed else 0)


def are_apart(one: MemoryPlace, other: MemoryPlace) -> bool:
    """Whether the language keeps the vector that `one` is in apart from the object that `other` is in."""
    if not is_in_vector(one):
        return False
    if not other.start or (one.variable is other.variable and _anchor(one) and _anchor(other)):
        return True
    element = one.steps[one.start].type
    if not is_in_vector(other):
        # People lay plain structs over numbers, but an object with a constructor cannot lie there.
        return (
            other.steps[other.start].type.runs_code
            and element.kind in ("integer", "float")
            and element.bits != 8
        )
    if element.canonical != other.steps[other.start].type.canonical:
        return True
    names = _vector_name(one), _vector_name(other)
    return INDEX not in names and (names[0] != names[1] or names[0] is None)


def owners_to_test(one: MemoryPlace, other: MemoryPlace) -> tuple[str, str] | None:
    """The addresses of objects that hold the vectors equally deep. If those are apart, so are the elements."""
    anchors = _anchor(one), _anchor(other)
    if not (is_in_vector(one) and is_in_vector(other) and anchors[0] and anchors[1]):
        return None
    is_as_deep = len(_loads(one, owning=True)) == len(_loads(other, owning=True))
    return (anchors[0], anchors[1]) if is_as_deep else None


def _is_owning(place: MemoryPlace, load: int) -> bool:
    access = place.steps[load - 1].access if load > 0 else None
    return access is not None and access.container == "vector"


def _loads(place: MemoryPlace, owning: bool) -> list[int]:
    loads = (at for at, step in enumerate(place.steps) if step.shape == LOAD)
    return [at for at in loads if _is_owning(place, at) == owning]


def _stays_first(place: MemoryPlace, size: int) -> bool:
    indices = (step for step in place.steps[:size] if step.shape == INDEX)
    return all(step.value and step.value.is_zero for step in indices)


def _anchor(place: MemoryPlace) -> str | None:
    """The address of a variable, or of what a reference or `this` stands for, if that owns the place."""
    variable, borrowed = place.variable, _loads(place, owning=False)
    if borrowed and not (variable.is_never_null and borrowed == [0] and _stays_first(place, 2)):
        return None
    return "this" if variable.is_implied else f"&{variable.spelling}"


def _vector_name(place: MemoryPlace) -> str | None:
    """The member that the innermost vector is. None for a variable, and INDEX if it could be any."""
    return place.steps[place.start - 3].shape if place.start > 2 else None
