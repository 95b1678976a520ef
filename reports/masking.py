"""Hides secrets and home folders in text that a report quotes, because reports get shared."""

import re

MASK = "[masked]"
_NAME = r"(?:token|secret|passw(?:or)?d|api[-_ ]?key|(?:access|private|secret)[-_]?key|credentials?|signature)"
_QUOTE = r"""(?:\\{0,3}["'])"""
"""A quote, which JSON inside JSON escapes."""
_IS = r"[ \t]{0,9}[:=][ \t]{0,9}"
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # The first group stays, and the rest of the match goes.
        rf"""((?:{_NAME}|authorization|cookie){_QUOTE}?{_IS}{_QUOTE})(?:[^"'\\\n]|\\(?![\\"']))+""",
        rf"""(authorization{_IS}(?:(?:bearer|basic|token) +)?+)[^\s"'\\,;]+""",
        r"""(cookie:[ \t]{0,9})[^"'\\\n]+""",
        rf"""({_NAME}{_QUOTE}?{_IS})(?!(?:null|true|false)\b)[^\s"'\\,;&{{}}\[\])]+""",
        rf"""(?<!-)(--[a-z-]{{0,40}}{_NAME} +{_QUOTE}?)(?!-)[^\s"'\\]+""",
        r"(\bbearer +)(?!(?:tokens?|auth[a-z]*)(?![\w.~+/=-]))[\w.~+/=-]+",
        r"(://[^\s/:@]{0,200}:)[^\s/@]{1,500}(?=@)",
        r"()(?<![\w-])eyJ[\w-]{5,}+\.[\w-]{5,}+(?:\.[\w-]*)?",
        r"()\b(?:(?:gh[pousr]|github_pat|npm)_\w{16,}|(?:sk|glpat|xox[abeprs])-[\w-]{16,}|(?-i:A[KS]IA[A-Z0-9]{16}))",
    )
]
_HOME = re.compile(
    r"""(?:(?<![\w.~-])|(?<=\\[nt]))(?:\\?/(?:home|Users)\\?/[^\s/\\"':;,()<>]+|\\?/(?:var/)?root(?![\w.-]))"""
    r"""|\b[A-Za-z]:[\\/]{1,4}Users[\\/]{1,4}(?:[^/\\"':;,<>\n]{1,40}(?=[\\/])|[^\s/\\"':;,<>]+)"""
)


def mask(text: str) -> str:
    """Tokens and passwords become `[masked]`, and a home folder becomes `~`. Escaping is left to the caller."""
    for pattern in _SECRETS:
        text = pattern.sub(rf"\1{MASK}", text)
    return _HOME.sub("~", text)
