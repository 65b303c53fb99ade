"""Write the archive of the source that the site offers. It needs no git repository."""

from __future__ import annotations

import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from pathspec import GitIgnoreSpec

ROOT = Path(__file__).parents[1]
# Named one by one, so that a file that merely lies in the folder is never published.
SOURCE = [
    *[".ci", ".github", "benchmarks", "mdep", "nbs", "tests", "tools"],
    *[".gitignore", "CHANGELOG.md", "CITATION.cff", "CONTRIBUTING.md", "LICENSE"],
    *["MANIFEST.in", "Makefile", "README.md", "_quarto.yml", "pyproject.toml"],
    *["settings.ini", "setup.py"],
]


def write_archive(target: Path, root: Path = ROOT) -> None:
    """Store every source file that git would not ignore."""
    ignored = GitIgnoreSpec.from_lines((root / ".gitignore").read_text().splitlines())
    with ZipFile(target, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for entry in SOURCE:
            for path in sorted([root / entry, *(root / entry).rglob("*")]):
                name = path.relative_to(root).as_posix()
                if path.is_file() and not ignored.match_file(name):
                    archive.write(path, f"mdep-source/{name}")


if __name__ == "__main__":
    write_archive(Path(sys.argv[1]))
