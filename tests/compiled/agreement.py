"""Holds the compiled engine against the reference."""

from dataclasses import replace

from quiesce.checker import compiled, ir
from quiesce.checker.explore import reference
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.replay import confirm
from quiesce.checker.explore.space import Request


def verdicts(space, request, properties=None):
    """Each property's verdict. Every counterexample is replayed on the plain functions on the way."""
    findings, found = Findings(space, request), {}
    for name in properties or space.problem.model.properties:
        found[name] = findings.verdict(name)
        if found[name] == "violated":
            confirm(findings.moves, findings.first(name))
    return found


def safety_properties(model):
    return [name for name in model.properties if not model.is_liveness(name)]


def sites(space, request, properties=None):
    findings = Findings(space, request)
    return {
        name: [(site.slot, site.step, site.tags, sorted(site.nodes)) for site in findings.sites(name)]
        for name in properties or space.problem.model.properties
    }


def assert_agree(problem, request=None, properties=None):
    """Both number their states alike, so they can be compared node by node."""
    fields = [(sort.name, name) for sort in problem.model.sorts.values() for name in sort.fields]
    request = replace(request or Request(), watched=tuple(fields))
    ours, theirs = compiled.explore(problem, request), reference.explore(problem, request)
    for fact in ("stopped", "states", "transitions", "overflow", "taken", "triggered"):
        assert getattr(ours, fact) == getattr(theirs, fact), fact
    for node in range(ours.states):
        assert ours.state(node) == theirs.state(node)
    for node in {0, *(target for source in range(ours.states) for target, _ in theirs.edges(source))}:
        assert set(ours.edges(node)) | {(node, ())} == set(theirs.edges(node)) | {(node, ())}
    assert ours.path(ours.states - 1) == theirs.path(ours.states - 1)
    assert sites(ours, request, properties) == sites(theirs, request, properties)
    assert verdicts(ours, request, properties) == verdicts(theirs, request, properties)
    return ours, theirs


def assert_sets_agree(ours, theirs):
    """What scenarios, wedges and pictures are built on."""
    model, some = ours.problem.model, range(0, ours.states, 3)
    for members in ([], [0], some):
        assert set(ours.closure(ours.nodes(members))) == theirs.closure(theirs.nodes(members))
        crossed = ours.crossings(ours.nodes(members))
        assert {tags: set(nodes) for tags, nodes in crossed.items()} == theirs.crossings(theirs.nodes(members))
    later = range(ours.states // 2, ours.states)
    for left, right in ((some, later), (later, [0]), ([], some), (some, some)):
        assert set(ours.nodes(left) & ours.nodes(right)) == set(left) & set(right)
        assert set(ours.nodes(left) | ours.nodes(right)) == set(left) | set(right)
    assert ours.cheapest(ours.nodes(later)) == theirs.cheapest(theirs.nodes(later))
    keys = []
    for sort in model.sorts.values():
        for field in sort.fields.values():
            assert ours.changes(sort.name, field.name) == theirs.changes(sort.name, field.name)
            for slot in range(1, ours.problem.scope.sizes[sort.name] + 1):
                entity, any_one = ir.Const(slot, ir.RefType(sort.name)), ir.Var("e", ir.RefType(sort.name))
                exists = ir.Exists(any_one, sort.name, ir.Same(any_one, entity))
                read = ir.Read(entity, sort.name, field.name, field.type)
                keys.append(ir.Choose(exists, read, ir.Const(0, field.type), field.type))
    groups = [sorted(map(sorted, space.partition(space.nodes(some), keys[::2]))) for space in (ours, theirs)]
    assert groups[0] == groups[1]


def assert_symmetry_is_sound(whole):
    """It keeps every safety verdict and the length of every shortest counterexample."""
    problem, request = whole.problem, Request(graph=False, symmetry=True)
    reduced, names = compiled.explore(problem, request), safety_properties(problem.model)
    assert verdicts(reduced, request, names) == verdicts(whole, request, names)
    assert (reduced.taken, reduced.triggered) == (whole.taken, whole.triggered)
    for name in names:
        depths = [
            {kind: len(space.path(min(nodes))) for kind, nodes in space.breaking(name).items()}
            for space in (reduced, whole)
        ]
        assert depths[0] == depths[1]
    return reduced
