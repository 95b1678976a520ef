"""Which traces are about the same run: those that name the same Session, Turn, execution, binding or holder."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from quiesce.traces.events import Call, Trace

# Machine, boot, tenant, Workspace and tool-call ids are left out: separate runs of one rig repeat them.
_ENTITY_KEYS = frozenset(
    """sessionId harnessSessionId runtimeSessionId executionCallId promptId turnId holderKey recoveryId bindingId
    runtime.bindingId runtimeBindingId""".split()
)
# So do ids that a test made up, such as "session-1". A generated id has a run of hexadecimal digits.
GENERATED_ID = re.compile(r"[0-9a-f]{8}")
_PATH_PART = re.compile(r"[^/:]{20,}")


def sharing_ids(traces: Sequence[Trace]) -> list[list[Trace]]:
    """The traces in groups, each in the order given. A shortened id matches the ids that start with it."""
    if len(traces) < 2:
        return [[trace] for trace in traces]
    from networkx.utils import UnionFind  # It is slow to import, and one file does not need it.

    joined: UnionFind[int] = UnionFind()
    named_by: dict[str, int] = {}
    prefixes: set[str] = set()
    for index, trace in enumerate(traces):
        ids, shortened = _ids(trace)
        prefixes |= shortened
        joined.union(index, *{named_by.setdefault(name, index) for name in ids | shortened})
    names = sorted(named_by) if prefixes else []
    for prefix in prefixes:
        at = bisect_left(names, prefix) + 1
        while at < len(names) and names[at].startswith(prefix):
            joined.union(named_by[prefix], named_by[names[at]])
            at += 1

    groups: dict[int, list[Trace]] = {}
    for index, trace in enumerate(traces):
        groups.setdefault(joined[index], []).append(trace)
    return list(groups.values())


def _ids(trace: Trace) -> tuple[set[str], set[str]]:
    whole: set[str] = set()
    shortened: set[str] = set()
    paths: set[str] = set()
    for event in trace.events:
        is_call = isinstance(event, Call)
        if isinstance(event, Call) and "path" not in event.cut:
            paths.add(event.path)
        for key, value in event.facts.items():
            if key in _ENTITY_KEYS:
                if key not in event.cut:
                    whole.add(value)
                elif not is_call:  # a ledger shows whole elsewhere the ids that it cuts
                    shortened.add(value)
    for path in paths:
        whole.update(_PATH_PART.findall(path))
    run = {f"run {trace.run}"} if trace.run else set()
    return set(filter(GENERATED_ID.search, whole)) | run, set(filter(GENERATED_ID.search, shortened))
