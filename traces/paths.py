"""Masks a request's path. A path can hold a token or a file name, so only the protocol's own words and ids are kept."""

import hashlib
import re
from urllib.parse import unquote

_MASK = "*"
_WORDS = frozenset(
    """
    capabilities health session prompt load managed-runtime cancel continue events detach actions resolve
    heartbeat status files history rewind automations operations
    internal runtime-broker runtimes tool-sessions control executions
    managed-session-store sessions transactions writers resources restore
    """.split()
)
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_REAL_ID = re.compile(rf"{_UUID}|wake-[0-9a-f]{{64}}|turn_[0-9a-f]{{32}}")
# Too easily something else, so these count only where a route has an id: `s`, `session-1`, an id's start, a digest.
_OTHER_ID = re.compile(rf"_|[a-z]{{0,2}}|[a-z]{{0,12}}[-_]?(?:[0-9]{{1,6}}|{_UUID})|[0-9a-f]{{3,8}}|~[0-9a-f]{{12}}")
_BEFORE_AN_ID = re.compile(r"(?:/internal/runtime-broker/v\d+)?/(?:session|tool-sessions|executions)(?=/)")
# A shape and not a list, so that a report can name a route or verb that the model lacks, such as `:release-mount`.
_VERB = re.compile(r"[a-z]{1,12}(?:[A-Z-][a-z]{1,12}){0,2}")
_BEFORE_A_ROUTE = re.compile(r"(?:/internal/runtime-broker/v\d+|/session/[^/]+)(?=/)")
_VERSION = re.compile(r"v\d{1,2}")


def plain_path(path: str) -> str:
    """`path`, which has no query, with `*` for whatever is not the protocol's own. Masking twice changes nothing.

    Every slash stays, and the colon before a verb, so a known route stays known and an unknown one unknown.
    """
    id_at, route_at = (
        found[0].count("/") + 1 if (found := before.match(path)) else None
        for before in (_BEFORE_AN_ID, _BEFORE_A_ROUTE)
    )
    return "/".join(_plain_segment(part, at == id_at, at == route_at) for at, part in enumerate(path.split("/")))


def plain_id(id_: str) -> str:
    """An id of a known shape, or else a digest: one mask for all would merge different Sessions into one."""
    if _REAL_ID.fullmatch(id_) or _OTHER_ID.fullmatch(id_) or id_ in _WORDS:
        return id_
    return digest(id_)


def digest(text: str) -> str:
    return "~" + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def _plain_segment(segment: str, is_id: bool, names_route: bool) -> str:
    name, colon, verb = segment.partition(":")
    if is_id:
        name = plain_id(unquote(name))
    elif (
        name
        and name not in _WORDS
        and not (_REAL_ID.fullmatch(name) or (_VERB if names_route else _VERSION).fullmatch(name))
    ):
        name = _MASK
    if verb and (name == _MASK or not _VERB.fullmatch(verb)):
        verb = _MASK
    return name + colon + verb
