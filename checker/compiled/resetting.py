"""Compiles the resets of dead fields, which every successor goes through before it is stored."""

from quiesce.checker import ir
from quiesce.checker.compiled.assembly import Function
from quiesce.checker.compiled.expressions import Registers
from quiesce.checker.compiled.packing import Packing


def resetting(packing: Packing, resets: ir.Block) -> str:
    """`reset` changes records in place. A field is reset to code 0, which an unused slot holds anyway."""
    code = Function("reset", "ptr %records, i64 %count")
    with code.loop(0, code.op("sub", "%count", 1)) as (record, _):
        row = code.address("%records", code.op("mul", record, packing.words + 1))
        state = Registers.of_row(code, packing, row, 0)
        for loop in resets:
            assert isinstance(loop, ir.ForEach)
            for slot in range(1, packing.sizes[loop.sort] + 1):
                state.values[loop.variable.name] = slot
                for node in loop.body:
                    _reset(state, slot, node)
        for index, value in enumerate(state.words):
            code.store(row, index, value)
    return code.text()


def _reset(state: Registers, slot: int, node: ir.Statement) -> None:
    condition, store = (node.condition, node.then[0]) if isinstance(node, ir.If) else (ir.TRUE, node)
    assert isinstance(store, ir.Store)
    place = state.packing.fields[store.sort, store.field]
    # Most fields hold code 0 most of the time, and that test is the cheaper one.
    with state.when(state.code.compare("ne", state.stored(place, slot), 0)) as side:
        side.write(place, slot, side.code.select(side.test(condition), place.values[0], side.read(place, slot)))
