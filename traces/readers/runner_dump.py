"""The end-to-end runner's failure dump: a snapshot of the database, and the tail of each process's log."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from quiesce.traces.document import Document, epoch_ms
from quiesce.traces.events import Clock, Coverage, Event, Format, Mark, Sample, Source, Trace
from quiesce.traces.ordering import position
from quiesce.traces.readers.process_log import ENDING, HARNESS_LINE, SPRING_LINE, ProcessLog, owner_name

SECTION = re.compile(
    r"--- (Durable state|[\w ()-]{1,80} (?:tail|requests)|(?i:[\w ()-]{0,40}(?:harness|spring)[\w ()-]{0,40})) ---$"
)
_TABLES = {
    "turns": ("turn", "turnId status errorCode submissionAttempted eventEpoch dispatchOwner -"),
    "sessions": ("session", "sessionId bootId eventEpoch lastEventId"),
    "executions": ("execution", "executionCallId state dispatchGeneration"),
    "journal": ("journal", "sessionId state writerGeneration revision sequence"),
}


def read(document: Document) -> Trace:
    document.drop_cut_line(ENDING if "\t" not in document.lines[-1] else re.compile(r"\t\d+\t\d+\t\d+$"))
    samples: list[Sample] = []
    coverage: list[Coverage] = []
    timed: list[tuple[float, Event]] = []
    processes: Counter[str] = Counter()
    starts: list[float] = []
    for heading, sources in _sections(document):
        name = heading.text
        if "Durable state" in name:
            samples += _durable_state(document, sources)
        elif not name.endswith("requests ---") and (subject := _subject(name)):
            index = max(processes[subject], "replacement" in name.lower())
            processes[subject] = index + 1
            log = ProcessLog(document, owner_name(index))
            log.read(sources)
            if index and (began := _first_time(sources)) is not None:
                timed.append((began, Mark(heading, began, "restart", subject, owner=owner_name(index))))
                starts += [began] if subject == "harness" else []
            coverage += log.coverage()
            timed += ((math.inf if event.end is None else position(event), event) for event in document.events)
            document.events.clear()
        else:
            document.unused += sources
    document.events += (
        event for _, event in sorted(timed, key=lambda pair: _before_successor(pair[0], pair[1], starts))
    )
    document.events += samples
    heading = next(source for source in document.sources() if SECTION.match(source.text.strip()))
    document.doubt(heading, "A failure dump has only the tail of each log. Judge the whole logs")
    return document.trace([Format.RUNNER_DUMP], Clock.EPOCH, coverage=tuple(coverage), mid_history=True)


def _before_successor(time: float, event: Event, starts: list[float]) -> float:
    """A Harness's last, untimed words come before its replacement starts."""
    if time < math.inf or event.start is None:
        return time
    return min((start - 0.5 for start in starts if start > event.start), default=time)


def _subject(heading: str) -> str | None:
    return "harness" if "harness" in heading.lower() else "service" if "spring" in heading.lower() else None


def _first_time(sources: list[Source]) -> float | None:
    stamped = (HARNESS_LINE.match(source.text) or SPRING_LINE.match(source.text) for source in sources)
    return next((epoch_ms(found[1]) for found in stamped if found and found[1]), None)


def _sections(document: Document) -> Iterator[tuple[Source, list[Source]]]:
    """Each section once. The error above the first and below the last may quote a whole log again."""
    heading = Source(document.file, 0, "")
    sources: list[Source] = []
    seen: set[str] = set()
    for source in document.sources():
        if SECTION.match(source.text.strip()):
            yield heading, sources
            name = source.text.strip()
            heading, sources = source._replace(text="" if name in seen else name), []
            seen.add(name)
        else:
            sources.append(source)
    yield heading, sources


def _durable_state(document: Document, sources: list[Source]) -> Iterator[Sample]:
    tables: list[tuple[Source, list[Source]]] = []
    for source in sources:
        if re.fullmatch(r"\w+:", source.text):
            tables.append((source, []))
        elif tables and "\t" in source.text:
            tables[-1][1].append(source)
        else:
            document.unused.append(source)
    for heading, rows in tables:
        name = heading.text[:-1]
        if name == "events":
            yield from _public_events(document, rows)
        elif name in _TABLES:
            if name == "executions":
                yield _sample(heading, "executions", {"count": str(len(rows))})
            yield from (_row(document, row, *_TABLES[name]) for row in rows)
        else:
            document.unused += (heading, *rows)


def _sample(source: Source, kind: str, facts: dict[str, str]) -> Sample:
    # The processes still run while the dump is taken, and any assertion may have caused it: nobody waited for rest.
    return Sample(source, None, kind, facts, moment="end")


def _row(document: Document, row: Source, kind: str, columns: str) -> Sample:
    names, cells = columns.split(), row.text.split("\t")
    if len(cells) < len(names):
        raise document.error(row, f"a {kind} row should have {len(names)} columns")
    facts = {name: "" if cell == "NULL" else cell for name, cell in zip(names, cells, strict=False) if name != "-"}
    if "submissionAttempted" in facts:
        facts["submissionAttempted"] = "false" if facts["submissionAttempted"] == "0" else "true"
    return _sample(row, kind, facts)


def _public_events(document: Document, rows: list[Source]) -> Iterator[Sample]:
    by_turn: dict[str, list[tuple[Source, str, str]]] = {}
    for row in rows:
        cells = row.text.split("\t")
        if len(cells) not in (5, 7):
            raise document.error(row, "an event row should have 5 or 7 columns")
        _, turn, kind, terminal, _ = cells[-5:]
        if turn == "NULL":
            document.unused.append(row)
        else:
            by_turn.setdefault(turn, []).append((row, kind, terminal))
    for turn, events in by_turn.items():
        types = ",".join(kind for _, kind, _ in events)
        terminals = sum(terminal == "1" for _, _, terminal in events)
        yield _sample(events[-1][0], "events", {"turnId": turn, "types": types, "terminals": str(terminals)})
