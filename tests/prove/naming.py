"""Describes a stored state to the encoding that has no sizes."""

from quiesce.checker import ir
from quiesce.checker.problem import Layout
from quiesce.checker.prove import smt


class Names:
    """A distinct constant for each slot. Whatever else the sorts hold does not exist."""

    def __init__(self, encoding, layout):
        self.encoding, self.layout = encoding, layout
        self.of = {
            sort: [encoding.constant(0, ir.RefType(sort)), *(encoding.declare("e", ir.RefType(sort)) for _ in range(n))]
            for sort, n in layout.sizes.items()
        }
        self.distinct = smt.and_(*(f"(distinct {' '.join(names)})" for names in self.of.values()))

    def value(self, code, type_):
        return self.of[type_.sort][code] if isinstance(type_, ir.RefType) else self.encoding.constant(code, type_)

    def is_state(self, symbolic, state):
        encoding, facts = self.encoding, []
        for (sort, field), function in symbolic.items():
            members = {slot: self.of[sort][slot] for slot in self.layout.slots(state, sort)}
            for slot, name in members.items():
                code = self.layout.read(state, sort, slot, field)
                facts.append(smt.equal(f"({function} {name})", self.value(code, encoding.type_of((sort, field)))))
            if field == Layout.USED:
                facts.append(encoding.every(sort, symbolic, _among(members.values())))
        return smt.and_(*facts)


def _among(names):
    return lambda entity: smt.or_(*(smt.equal(entity, name) for name in names))
