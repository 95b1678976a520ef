"""Whether a file that no reader takes may be a run all the same. In a folder, only one that cannot be is skipped."""

import json
import os
import re

from quiesce.traces import signs
from quiesce.traces.files import File

_NEVER_LOGS = tuple(
    """.md .html .css .tsv .csv .toml .yml .yaml .ts .js .mjs .cjs .py .pyc .sh .java .class .jar .whl .patch .diff
    .pid .lock""".split()
)
"""Documents and programs, which quote logs or write them."""
_ARCHIVES = (b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!", b"\x1f\x8b", b"PK\x03\x04")
_OUR_OUTPUT = re.compile(
    rb'\{\s*"format": \d|<\?xml [^>]*>\s*<(?:testsuites [^>]*name="quiesce |graphml )|## Quiesce|\s*<!doctype html>'
    rb"|/\* Written by quiesce |; [^\n]*\n\(set-logic |# Known failures, saved by ",
    re.IGNORECASE,
)
_RECORD, _PROTOCOL = (re.compile(pattern.pattern.encode()) for pattern in (signs.RECORD, signs.PROTOCOL))
_JSON_START = re.compile(rb'\s*(?:\{\s*(?:"|$)|\[\s*(?:\{|$))')
_TIMED_RECORD = re.compile(rb"(?m)^\d\d:\d\d:\d\d\.\d{3} (?:==|--|[A-Z] turn)")
_LOG_START = re.compile(rb"\s*(?:\d\d|\[|qwen)[^\n]*\Z")
_PEEK_BYTES = 512


def quotes_logs(file: File) -> bool:
    """A reader would take the quoted lines for a run."""
    return bool(_OUR_OUTPUT.match(file.data)) or (file.name.endswith(".md") and b"```" in file.data)


def is_binary(file: File) -> bool:
    return b"\0" in file.data[:_PEEK_BYTES]


def suspicion(file: File) -> str:
    """Why it may be a run, or "" if it cannot be."""
    data = file.data
    if file.name.endswith(_NEVER_LOGS):
        return ""
    if data.startswith(_ARCHIVES):
        return "it is an archive that may hold a run; unpack it, or use zip or gzip"
    if is_binary(file):
        hidden = _PROTOCOL.search(data.replace(b"\0", b"")) or data.startswith((b"\xff\xfe", b"\xfe\xff"))
        return "it may be a run, in UTF-16 or among binary data; save it as plain UTF-8" if hidden else ""
    data = data.removeprefix(b"\xef\xbb\xbf")
    if not data or data.isspace():
        return "" if os.path.basename(file.name).startswith(".") else "it is empty, and may be a run that wrote nothing"
    if _JSON_START.match(data):
        if _RECORD.search(data):
            return "it holds the records of a run in a form that no reader takes"
        return "" if _starts_with_whole_json(data) else "it is JSON that is cut short or damaged, and may be a run"
    if _PROTOCOL.search(data) or _TIMED_RECORD.search(data):
        return "it speaks of the protocol in a form that no reader takes"
    if _LOG_START.match(data) and not (data.startswith(b"[") and _starts_with_whole_json(data)):
        return "it ends inside its first line, and may be a run that was cut short"
    return ""


def _starts_with_whole_json(data: bytearray) -> bool:
    try:
        json.JSONDecoder().raw_decode(data.decode(errors="replace").lstrip())
    except ValueError:
        return False
    except RecursionError:
        pass  # No run is nested so deep.
    return True
