"""Generates traces/samples. After a change to the model: make samples"""

from api.history import history_of
from api.lease_logs import Drill, timed_log
from api.result_files import result_file
from api.walks import rig_walk
from support import ROOT

from api import call_logs

FOLDER = ROOT / "traces" / "samples"


def blocked_shell_turn():
    drill = Drill("landed", seed=3)
    drill.turn("A", holds_pipe=True, writes=True)
    drill.look()
    drill.turn("B")
    drill.turn("C")
    drill.command("inspect")
    return timed_log(drill)


def generated():
    return {
        "healthy-takeover.json": result_file(history_of(rig_walk("landed", "in-flight", cancel=True), seed=1)),
        "cancel-wedge.json": result_file(history_of(rig_walk("reported", "in-flight", cancel=True, retries=6), seed=2)),
        "blocked-shell-turn.log": blocked_shell_turn(),
        "native-takeover.jsonl": call_logs.native(history_of(rig_walk("landed", "in-flight"), seed=4)),
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
