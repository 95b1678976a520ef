"""`quiesce rules`."""

from typing import Annotated

import typer

from quiesce.cli import options as shared


def rules(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these rules, or these contracts' values.")
    ] = None,
    model: shared.ModelOption = None,
    as_json: shared.JsonOption = False,
) -> None:
    """List the rules and their values in each contract, then the contracts, scopes, properties and faults."""
    from quiesce.api import designing
    from quiesce.reports import design_json, rules_text, text

    result = designing.rules(model, names or ())
    if as_json:
        print(design_json.listing_json(result))
    else:
        text.show(rules_text.listing_lines(result))
