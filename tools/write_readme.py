"""Write README.md, and its figures, from the stored outputs of the home page."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat

ROOT = Path(__file__).parents[1]


def blocks(cell: Any) -> Iterator[str]:
    """Yield the Markdown for one cell."""
    if cell.cell_type == "markdown":
        yield cell.source
    elif not cell.source.startswith("#|"):
        yield f"```python\n{cell.source}\n```"
    for output in cell.get("outputs", []):
        data = output.get("data", {"text/plain": output.get("text")})
        if "image/png" in data:
            options = dict(re.findall(r"#\| ([\w-]+): (.*)", cell.source))
            figure = f"nbs/readme-{options['label']}.png"
            (ROOT / figure).write_bytes(base64.b64decode(data["image/png"]))
            yield f"![{options['fig-alt']}]({figure})\n\n*{options['fig-cap']}*"
        elif "text/markdown" in data:
            yield data["text/markdown"].strip()
        else:
            yield f"```\n{data['text/plain'].rstrip()}\n```"


def main() -> None:
    cells = nbformat.read(ROOT / "nbs" / "index.ipynb", as_version=4).cells
    text = "\n\n".join(block for cell in cells for block in blocks(cell))
    text = re.sub(r"\]\(([\w/]+\.ipynb)", r"](nbs/\1", text)
    notice = "<!-- Written from nbs/index.ipynb by `make readme`. -->"
    (ROOT / "README.md").write_text(f"{notice}\n\n{text}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
