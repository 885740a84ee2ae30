"""Writes the tables of docs/reference/performance.md, each between `<!-- NAME -->` and `<!-- end -->`."""

import re

from bench import scaling_model, table
from bench.results import PUBLISHED, Row
from bench.stencilc import Failure

PAGE = PUBLISHED.with_suffix(".md")


def parts_of(rows: list[Row]) -> dict[str, str]:
    model = scaling_model.markdown(rows, scaling_model.Links())
    return table.tables(rows) | {"hardware": table.hardware(rows), "model": model}


def filled(text: str, parts: dict[str, str]) -> str:
    """The page and the results must have the same tables, or a figure would be lost or left stale."""
    block = re.compile(r"^<!-- ([\w-]+) -->\n.*?^<!-- end -->", re.MULTILINE | re.DOTALL)
    if odd := set(block.findall(text)) ^ set(parts):
        raise Failure(f"only one of the page and the results has the table `{min(odd)}`")
    return block.sub(lambda match: f"<!-- {match[1]} -->\n\n{parts[match[1]]}\n\n<!-- end -->", text)


def rewrite(rows: list[Row]) -> None:
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8"), parts_of(rows)), encoding="utf-8")
