"""Loop tags: how a loop is to be run. They belong to the loop, and follow it through steps."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Parallel:
    """The iterations run on several threads."""


@dataclass(frozen=True)
class Vectorize:
    """The iterations run in SIMD lanes."""


@dataclass(frozen=True)
class Tags:
    """All tags of one loop. It is false if there are none."""

    parallel: Parallel | None = None
    vectorize: Vectorize | None = None
    isolate: bool = False  # on a point loop: its full tiles get code of their own

    def __bool__(self) -> bool:
        return self.isolate or self.is_concurrent

    def __or__(self, other: Tags) -> Tags:
        return Tags(
            self.parallel or other.parallel, self.vectorize or other.vectorize, self.isolate or other.isolate
        )

    @property
    def is_concurrent(self) -> bool:
        """Whether iterations may run at the same time, so that the loop must carry no dependence."""
        return self.parallel is not None or self.vectorize is not None

    @property
    def concurrent(self) -> Tags:
        """Only the tags that make iterations run at the same time."""
        return replace(self, isolate=False) if self.isolate else self

    @property
    def words(self) -> tuple[str, ...]:
        """The names of the tags that are set, which are also those of the steps that set them."""
        return tuple(word for word in ("isolate", "parallel", "vectorize") if getattr(self, word))

    @staticmethod
    def of(words: Collection[str]) -> Tags:
        """The inverse of `words`. Other words are ignored."""
        return Tags(
            Parallel() if "parallel" in words else None,
            Vectorize() if "vectorize" in words else None,
            "isolate" in words,
        )


NO_TAGS = Tags()
