"""Notes how transitions change some fields. The stored edges cannot say, because their targets may be renamed."""

from collections.abc import Iterator, Sequence

import numpy as np

from quiesce.checker.analysis.narrowing import Field
from quiesce.checker.compiled.assembly import Function
from quiesce.checker.compiled.expressions import Registers, changed_records
from quiesce.checker.compiled.labels import MAX_LABELS, SOURCE_BITS, Classes
from quiesce.checker.compiled.packing import Packing


class Watch:
    def __init__(self, packing: Packing, classes: Classes, fields: Sequence[Field]) -> None:
        self._packing, self._classes, self._fields = packing, classes, list(fields)
        self._absent = max((packing.fields[field].values[-1] for field in fields), default=0) + 1
        self.seen = np.zeros((len(fields), classes.count, self._absent + 1, self._absent), np.uint8)
        """By field, class, value before and value after. Threads only ever store 1, so they can share it."""

    def text(self) -> str:
        packing, code = self._packing, Function("watch", "ptr %records, i64 %count, ptr %rows, ptr %seen")
        with changed_records(code, packing, packing.mask(self._fields)) as (_, note, before, after):
            label = code.op("and", code.op("lshr", note, SOURCE_BITS), MAX_LABELS - 1)
            for index, field in enumerate(self._fields):
                table = code.op("mul", code.op("add", label, index * self._classes.count), self._absent + 1)
                with code.loop(1, after.count(field[0])) as (slot, _):
                    old = code.select(before.exists(field[0], slot), self._read(before, field, slot), self._absent)
                    row = code.op("mul", code.op("add", table, old), self._absent)
                    code.store("%seen", code.op("add", row, self._read(after, field, slot)), 1, 8)
        return code.text()

    def _read(self, state: Registers, field: Field, slot: str) -> int | str:
        return state.read(self._packing.fields[field], slot)

    def changes(self, field: Field) -> Iterator[tuple[int | None, int, int]]:
        for label, before, after in np.argwhere(self.seen[self._fields.index(field)]).tolist():
            if before != after:
                yield None if before == self._absent else before, after, self._classes.decode(label)[0]
