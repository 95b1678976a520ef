"""Finds where a field is dead: where its value can make no difference before it is next stored.

A field is dead in a cube of its entity's other fields if nothing reads it there, and whatever takes the entity out of
the cube also overwrites it. Two states that differ only in a dead field can then follow each other step for step.
"""

from collections.abc import Iterator

from quiesce.checker.analysis.accesses import Accesses, Cube
from quiesce.checker.analysis.narrowing import Field

MAX_TESTED = 3
"""How many fields a cube may test."""
MAX_TRIED = 60
MAX_KEPT = 3
"""For each field. These limits can only lose a reduction."""


def dead_cubes(accesses: Accesses, field: Field) -> list[Cube]:
    """Starts from every state, and shuts out one offending read or write at a time, by each field that can."""
    sort, cubes = field[0], accesses.cubes
    whole, spare, own = cubes.whole[sort], cubes.spare[sort], cubes.masks[field]
    others = [mask for other, mask in cubes.masks.items() if other[0] == sort and other != field]
    reads = sorted(accesses.reads[field], key=lambda cube: (-cube.bit_count(), cube))
    writes = sorted({(w.before | own, w.values) for w in accesses.writes[sort] if not w.overwrites & own})

    def offences(cube: Cube) -> Iterator[Cube]:
        leaving = (before for before, values in writes if values & ~cube)
        return (other for some in (reads, leaving) for other in some if (cube & other) + whole & spare == spare)

    found: list[Cube] = []
    waiting, tried = [whole], set[Cube]()
    while waiting and len(tried) < MAX_TRIED and len(found) < MAX_KEPT:
        if (cube := waiting.pop()) in tried or any(not cube & ~known for known in found):
            continue
        tried.add(cube)
        tested = [mask for mask in others if mask & ~cube]
        usable = tested if len(tested) == MAX_TESTED else [*(m for m in others if m not in tested), *tested]
        fewest: list[Cube] | None = None
        for other in offences(cube):
            options = [cube & ~(other & mask) for mask in usable if cube & mask & ~other]
            if fewest is None or len(options) < len(fewest):
                fewest = options
            if len(options) < 2:
                break
        if fewest is None:
            found = [*(known for known in found if known & ~cube), cube]
        waiting += fewest or ()
    return found
