"""Hypothesis strategies whose examples do not depend on which tests ran before.

Hypothesis also draws from the literals of the modules imported so far, and has no setting against it. It takes no
integer under 100 from them, so a seeded test stays the same if all its choices are that small. Use these in place of
`st.randoms`, `st.text`, `st.floats`, a wide `st.integers` and a long `st.sampled_from`.
"""

import string
from random import Random

from hypothesis import strategies as st

RANDOMS = st.builds(Random, st.lists(st.integers(0, 99), min_size=8, max_size=8).map(bytes))
_CHARACTERS = st.sampled_from(string.printable[:95]) | st.sampled_from("\0\t\n\r\x1b\x7f\x85\xa0é²٣İ\u2028\ufeff中😀")


def text(max_size, alphabet=""):
    return st.lists(st.sampled_from(alphabet) if alphabet else _CHARACTERS, max_size=max_size).map("".join)
