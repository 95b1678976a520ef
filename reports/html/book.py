"""What the parts of a page share: link targets, the model's source, and the room for stories."""

import re
from dataclasses import replace

from quiesce.checker.results.story import Reason, Story
from quiesce.reports.masking import mask

STORY_STEPS = 2000
"""The steps that a page draws before it gives further stories only in brief. One takes about 700 bytes."""
RESERVED = "top summary results machines runs coverage gaps rules bounds source about arrowhead"


class Book:
    def __init__(self, room: int = STORY_STEPS) -> None:
        self.sources: dict[tuple[str, int, str], str] = {}
        self._anchors = set(RESERVED.split())
        self._homes: dict[Story, str] = {}
        self._room = room

    def anchor(self, *names: object) -> str:
        """A new link target. It depends on names, not on places, so a link outlives the next build of the page."""
        stem = re.sub(r"[^\w.-]+", "-", mask(".".join(map(str, names))).replace("/", "."), flags=re.ASCII).strip("-.")
        anchor, number = stem or "item", 1
        while anchor in self._anchors:
            number += 1
            anchor = f"{stem}-{number}"
        self._anchors.add(anchor)
        return anchor

    def source(self, reason: Reason) -> str:
        """Where the page quotes this piece of the model, which it does once."""
        key = reason.file, reason.line, reason.code
        if key not in self.sources:
            self.sources[key] = self.anchor("at", reason.file.rpartition("/")[2], reason.line)
        return self.sources[key]

    def offer(self, story: Story, anchor: str, needed: bool = False) -> None:
        """Have a story drawn at an anchor, unless its steps are drawn already or there is no room."""
        if not self.home(story) and (needed or len(story.beats) <= self._room):
            self._homes[_steps(story)] = anchor
            self._room -= len(story.beats)

    def home(self, story: Story) -> str:
        """Where a story's steps are drawn, if anywhere."""
        return self._homes.get(_steps(story), "")


def _steps(story: Story) -> Story:
    return replace(story, summary="", guards=(), scenario=None, recipe=(), graph=None)
