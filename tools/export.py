"""Write mdep/ from the notebooks, with nbdev.

A notebook may write several modules, and a file that has not changed is not touched,
since Numba would then compile its kernels again.
"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any

from nbdev.export import nb_export
from nbdev.maker import ModuleMaker

ROOT = Path(__file__).resolve().parents[1]


def new_module(**options: Any) -> Any:
    """Begin a file for any module that a cell names, where nbdev would add to one."""
    return ModuleMaker(**{**options, "is_new": True})


def exported(folder: Path) -> dict[Path, bytes]:
    """Return the modules that the notebooks export, by their paths from the root."""
    for part in ["book", "internals"]:  # a copy, as a module names its notebook's path
        skipped = shutil.ignore_patterns(".*")
        shutil.copytree(ROOT / "nbs" / part, folder / "nbs" / part, ignore=skipped)
    for path in sorted(folder.glob("nbs/**/*.ipynb")):
        nb_export(str(path), folder / "mdep", mod_maker=new_module)
    found = {
        path.relative_to(folder): path.read_bytes()
        for path in folder.glob("mdep/**/*.py")
    }
    return {path.with_name("__init__.py"): b"" for path in found} | found


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        modules = exported(Path(folder))
    for path in ROOT.glob("mdep/**/*.py"):
        if path.relative_to(ROOT) not in modules:
            path.unlink()
    for name, content in modules.items():
        if not (path := ROOT / name).exists() or path.read_bytes() != content:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)


if __name__ == "__main__":
    main()
