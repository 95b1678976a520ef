"""What a script prints: lines with an optional time and `[tag]`, read by the user's mappings and the shipped one."""

import re

from quiesce.traces import mapping
from quiesce.traces.clocks import DAY_MS
from quiesce.traces.document import CUT, FRAME, UNREAD_PART, Document, epoch_ms
from quiesce.traces.events import Clock, Command, Driver, Event, Format, Mark, Message, Sample, Source, Trace
from quiesce.traces.mapped_events import timed
from quiesce.traces.readers.process_log import SPRING_LINE, pass_over
from quiesce.traces.readers.prose_turns import Turns
from quiesce.traces.signs import PROTOCOL, SUMMARY

TICK_MS = 0.001
"""Events are this far apart at least, so that their times keep their order."""
_LINE = re.compile(r"\s*(?:(\d\d):(\d\d):(\d\d(?:\.\d{1,9})?)Z?(?: +|$))?(.*)")
_ENDING = re.compile(
    r"(?: end|ms|[\]}).\"]|-> completed|completed=(?:-|set)|stop=-|NULL|restarted|true|false"
    r"|\d s|success|error|cancelled|/\d+|(?:\]|->) \d{3})$"
)
_EVIDENCE = re.compile(r'evidence\b.{0,400}?verifiedAt(?:=|":\s*")([\d:.T+-]+Z?)')
_STALE = "`complete` accepted evidence that may be older than the fence. Log a verifiedAt after `prepare`"


def read(document: Document, format: Format | None = None) -> Trace:
    last = Source(document.file, len(document.lines), document.lines[-1])
    if not document.mapping or mapping.apply(document.mapping, last, _LINE.sub(r"\4", last.text, 1))[2]:
        document.drop_cut_line(_ENDING)  # A line that the user's mapping reads to its end is whole.
    lines = [(source, line) for source in document.sources() if (line := _LINE.match(source.text))]
    has_times = any(line[1] for _, line in lines)
    rig, turns, entries = _Rig(document), Turns(document, has_times), [*document.mapping, *mapping.shipped()]
    now, begun = 0.0, False
    for source, line in lines:
        body, begun = line[4], begun or bool(line[1]) or line[4].startswith("[")
        if line[1]:
            time = round(((int(line[1]) * 60 + int(line[2])) * 60 + float(line[3])) * 1000) + now // DAY_MS * DAY_MS
            now = max(now, time + DAY_MS * (time < now - DAY_MS // 2) - TICK_MS)
        if SPRING_LINE.match(body):
            pass_over(document, source)
            continue
        found, matched, rest = mapping.apply(entries, source, body)
        rig.line(source, body, now)
        turns.rig = rig.has_header
        for each in reversed(found) if all(isinstance(each.event, Message) for each in found) else found:
            now = round(now + (TICK_MS if has_times else 1), 3)
            for event in rig.events(timed(each.event, now)):
                turns.add(each._replace(event=event))
        begun |= matched
        if body.startswith("!!"):
            document.unread(source, "The driver notes here that something went wrong. Mend that, and run it again")
        elif not matched and (FRAME.match(source.text) or not begun):
            document.stray(source, above=not begun)
        elif rest:
            document.unread_text(source, UNREAD_PART, rest) if found else document.unread(source)
        elif not found:
            document.unused.append(source)
    if rig.awaits_footer:
        document.doubt(max(document.sources()), CUT)
    coverage, direct = turns.finish(), format is None or any(map(SUMMARY.search, document.lines))
    return document.trace(
        [format or (Format.LEASE_TIMED if has_times else Format.LEASE_BRACKETED)],
        Clock.DAY if has_times else Clock.ORDER,
        coverage=coverage,
        mid_history=True,
        settings=rig.settings,
        display=rig.display,
        driver=Driver.DIRECT if direct else Driver.UNKNOWN,
    )


class _Rig:
    """What the operator-recovery rig says across lines: its header, the host's boots, and the evidence's age."""

    def __init__(self, document: Document) -> None:
        self.document, self.boot = document, ""
        self.settings: dict[str, bool] = {}
        self.display: dict[str, str] = {}
        self.has_header = self.awaits_footer = False
        self.prepared: float | None = None
        self.stale_evidence: Source | None = None

    def line(self, source: Source, body: str, now: float) -> None:
        if found := _EVIDENCE.match(body):
            # The log has no dates, so the time of day, which is cut to seconds, must lie between `prepare` and now.
            verified, since = epoch_ms(found[1]), self.prepared
            fresh = (
                verified is not None and since is not None and (now + 1000 - verified) % DAY_MS <= now - since + 2000
            )
            self.stale_evidence = None if fresh else source
        elif body.startswith("== ") and not self.document.maps(source, body):
            name, has_settings, settings = body.lstrip("= ").partition(": ")
            is_footer = not has_settings and name.split()[-1:] == ["end"]
            if PROTOCOL.search(body) or not (has_settings or is_footer):
                self.document.unread_text(source, UNREAD_PART, body)
            self.awaits_footer = not is_footer
            if has_settings:
                self.has_header = True
                self.display.setdefault("label", name)
                self.display |= {f"{kind} jar": jar for kind, jar in re.findall(r"\b(\w+) jar=([^\s;]+)", settings)}
                self.settings |= {
                    k: on == "true" for k, on in re.findall(r"\b(durable|trusted)=(true|false)", settings)
                }

    def events(self, event: Event) -> list[Event]:
        if isinstance(event, Mark) and event.kind == "boot":
            rebooted, self.boot = self.boot not in ("", event.facts.get("bootId")), event.facts.get("bootId", "")
            return [*[Mark(event.source, event.at, "reboot", "host")] * rebooted, event]
        if isinstance(event, Sample) and event.kind == "registration" and self.boot and event.facts.get("bootId"):
            earlier = not self.boot.startswith(event.facts["bootId"])
            return [event._replace(facts={**event.facts, "earlierBoot": str(earlier).lower()})]
        if isinstance(event, Command) and event.succeeded:
            self.prepared = event.start if event.verb == "prepare" and self.prepared is None else self.prepared
            if event.verb == "complete" and self.stale_evidence:
                self.document.doubt(self.stale_evidence, _STALE)
        elif isinstance(event, Command) and event.succeeded is None and "maint " in event.source.text:
            return [event, Mark(event.source, event.end, "kill", "operator")]
        return [event]
