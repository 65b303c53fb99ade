"""A step that nbdev applies to each cell on its way to the site."""

from __future__ import annotations

from typing import Any


def inline_html(cell: Any) -> None:
    """Pass HTML outputs on as raw Markdown, or Quarto would load scripts from a CDN."""
    for output in cell.get("outputs", []):
        if html := output.get("data", {}).pop("text/html", None):
            output["data"]["text/markdown"] = [f"```{{=html}}\n{''.join(html)}\n```"]
