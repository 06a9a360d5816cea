"""The command that rewrites the generated constants in place."""

import logging
from typing import Annotated

import typer

from tools.fit.recipes import FAMILIES, regenerated, source_path


def main(families: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(FAMILIES)}.")] = None) -> None:
    """Fit the coefficients of lanewise.math anew, print each fit's error, and write them into the source."""
    if unknown := set(families or ()) - set(FAMILIES):
        raise typer.BadParameter(f"no recipes for {', '.join(sorted(unknown))}")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    for family in families or FAMILIES:
        logging.info(family)
        source_path(family).write_text(regenerated(family))


typer.run(main)
