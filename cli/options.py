"""What the commands share: their common options and exit statuses."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer


class Exit(IntEnum):
    GOOD = 0
    VIOLATION = 1
    USAGE = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130


ContractArgument = Annotated[
    str | None, typer.Argument(metavar="[CONTRACT]", help="A shipped contract or a TOML file. Default: landed.")
]
ScopeOption = Annotated[
    list[str] | None,
    typer.Option("--scope", metavar="S", help="A shipped scope or a TOML file. Repeatable. Default: all that ship."),
]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="RULE=VALUE", help="Change a rule. Repeatable.")]
FaultOption = Annotated[
    list[str] | None,
    typer.Option("--fault", metavar="F", help="Add one fault to the scope, such as lost-reply:load. Repeatable."),
]
PropertyOption = Annotated[
    list[str] | None, typer.Option("--property", metavar="P", help="Only this property. Repeatable.")
]
ModelOption = Annotated[
    Path | None, typer.Option("--model", metavar="DIR", help="Use an extension (see init), or a whole model.")
]
ListenOption = Annotated[
    str, typer.Option("--listen", metavar="[HOST:]PORT", help="A loopback address. Port 0 takes a free one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write an HTML page.")]
MarkdownOption = Annotated[
    Path | None, typer.Option("--markdown", metavar="FILE", help="Also write a summary for a pull request.")
]
BaselineOption = Annotated[
    Path | None, typer.Option("--baseline", metavar="FILE", help="Fail only on what this file does not know.")
]
WriteBaselineOption = Annotated[
    Path | None, typer.Option("--write-baseline", metavar="FILE", help="Save the failures, to use with --baseline.")
]
WholeLinesOption = Annotated[
    bool, typer.Option("--whole-lines", help="Quote the logs' lines whole. They may hold prompts and secrets.")
]
