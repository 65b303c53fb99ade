"""List the stored benchmarks that today's code might not reproduce.

A benchmark's revision is a hash of every definition that it can reach, in this
repository. Docstrings, comments, and the module that a definition is in do not count.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import json
import subprocess
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "nbs" / "benchmarks" / "results"


@functools.cache
def read_module(path: Path, package: str) -> dict[str, ast.AST | str]:
    """Return each name's definition in a module, or where it is imported from."""
    tree, names = (
        ast.parse(path.read_text(encoding="utf-8")),
        dict[str, ast.AST | str](),
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names |= {
                own.asname or own.name: f"{source}.{own.name}" for own in node.names
            }
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names[node.name] = node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for own in ast.walk(node):
                if isinstance(own, ast.Name) and isinstance(own.ctx, ast.Store):
                    names.setdefault(own.id, node)
    return names


def code_hash(function: str, root: Path = ROOT) -> str:
    """Return the hash for a function, such as "benchmarks.speed.methods"."""
    waiting, seen, texts = [function], set(), set()
    while waiting:
        module, _, name = (address := waiting.pop()).rpartition(".")
        path = root / (
            "mdep/__init__.py" if module == "mdep" else f"{module.replace('.', '/')}.py"
        )
        if address in seen or not path.is_file():
            continue
        seen.add(address)
        names = read_module(path, module.rpartition(".")[0] or module)
        if isinstance(found := names.get(name), str):
            waiting.append(found)
        elif found is not None:
            texts.add(ast.unparse(found))
            for node in ast.walk(found):
                if isinstance(node, ast.Name):
                    waiting.append(f"{module}.{node.id}")
                elif isinstance(node, ast.Attribute) and isinstance(
                    node.value, ast.Name
                ):
                    owner = names.get(node.value.id, node.value.id)  # perhaps a module
                    waiting += [f"{owner}.{node.attr}"] * isinstance(owner, str)
    return hashlib.sha256("\n".join(sorted(texts)).encode()).hexdigest()[:16]


def revision_of(function: str) -> dict[str, str]:
    """Return what a stored benchmark records of the code that made it."""
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    commit = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    return {"function": function, "code": code_hash(function), "commit": commit.strip()}


def main() -> None:
    stored = {
        path.stem: json.loads(path.read_text())["revision"]
        for path in sorted(RESULTS.glob("*.json"))
    }
    stale = [
        name
        for name, own in stored.items()
        if own["code"] != code_hash(own["function"])
    ]
    for name in stale:
        print(f"{name}, from {stored[name]['commit']}")
    print(f"{len(stale)} of {len(stored)} stored benchmarks are stale.")


if __name__ == "__main__":
    main()
