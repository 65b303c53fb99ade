"""What every page must have. `make notebooks` runs them."""

import json
import re
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from zipfile import ZipFile

import pytest

import mdep
from tools.pages import needs_of
from tools.run_notebooks import run
from tools.write_archive import write_archive

FOLDER = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = [
    path.relative_to(FOLDER).as_posix()
    for path in sorted(FOLDER.glob("**/*.ipynb"))
    if ".ipynb_checkpoints" not in path.parts
]


def cells_of(name):
    cells = json.loads((FOLDER / name).read_text(encoding="utf-8"))["cells"]
    return [
        {"outputs": [], **cell, "source": "".join(cell["source"])} for cell in cells
    ]


def code_of(name):
    return [cell["source"] for cell in cells_of(name) if cell["cell_type"] == "code"]


def test_a_page_says_what_it_needs():
    def needs(name):
        return needs_of(code_of(name), (FOLDER / name).parent)

    assert needs("guide/01_shrink_a_forest.ipynb") == ([], False)
    assert needs("guide/02_boosted_models.ipynb") == (
        ["catboost", "lightgbm", "xgboost"],
        False,
    )
    assert needs("paper/02_tables.ipynb") == ([], True)
    assert needs("internals/support/01_checks.ipynb") == (["fastcore"], False)


@pytest.mark.slow
def test_a_chapter_or_a_guide_that_reads_stored_files_runs_without_them(tmp_path):
    """As a download does. `make notebooks` gives the others an empty folder already."""
    for name in NOTEBOOKS:
        reads_files = needs_of(code_of(name), (FOLDER / name).parent)[1]
        if reads_files and name.startswith(("book", "guide")):
            assert not run(Path(shutil.copy(FOLDER / name, tmp_path)), save=False)


def test_no_code_is_hidden_and_every_figure_is_described():
    for name in NOTEBOOKS:
        for cell in cells_of(name):
            source = cell["source"]
            assert not re.search(r"#\| (hide|echo|include)|```python", source), name
            if any("image/png" in out.get("data", {}) for out in cell["outputs"]):
                assert "#| fig-cap:" in source and "#| fig-alt:" in source, name


def test_each_public_name_is_used_in_its_example():
    cells = [cell["source"] for cell in cells_of("reference.ipynb")]
    examples = {entry.split("\n")[0]: code for entry, code in pairwise(cells)}
    makers = {"Selection": "select", "Comparison": "compare"}
    for name in mdep.__all__:
        assert re.search(rf"mdep\.{makers.get(name, name)}\b", examples[f"## {name}"])


@pytest.mark.usefixtures("data_folder")
def test_the_references_example_that_needs_the_papers_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source,) = [code for code in code_of("reference.ipynb") if "eval: false" in code]
    exec(source, namespace := {})
    assert set(namespace["results"]["task"]) == {"sonar"}


def test_the_internals_are_few_and_each_shows_a_result():
    names = [name for name in NOTEBOOKS if name.startswith("internals")]
    assert len(names) <= 70
    for name in names:
        assert any(cell["outputs"] for cell in cells_of(name)), name


def test_a_title_cell_holds_no_prose():
    """nbdev would leave it out of the page."""
    for name in NOTEBOOKS:
        assert re.fullmatch(r"# .*\n\n> .*", cells_of(name)[0]["source"]), name


def test_no_notebook_stores_a_warning_or_a_local_path():
    assert len(NOTEBOOKS) > 50
    for name in NOTEBOOKS:
        for cell in cells_of(name):
            for output in cell["outputs"]:
                assert (
                    output["output_type"] != "error" and output.get("name") != "stderr"
                ), name
                output.get("data", {}).pop("image/png", None)
                assert not re.search(
                    r"/(home|root|tmp|Users)/|site-packages", str(output)
                ), name


@pytest.mark.usefixtures("data_folder", "close_figures")
def test_the_guides_function_that_needs_the_papers_data():
    namespace = {}
    for source in code_of("guide/13_experiments.ipynb"):
        if "class Close" in source or "def beside" in source:
            exec(source, namespace)
    table = namespace["beside_the_paper"](FOLDER.parent, n_splits=2)
    assert table.to_latex().count(r"$\pm$") == 3 * 4


def test_the_archive_of_the_source_can_make_itself(tmp_path):
    """So `make docs` works in it, where there is no repository."""
    write_archive(tmp_path / "first.zip")
    shutil.unpack_archive(tmp_path / "first.zip", tmp_path)
    (tmp_path / "mdep-source" / "my data.csv").touch()
    write_archive(tmp_path / "second.zip", tmp_path / "mdep-source")
    first, second = (
        ZipFile(tmp_path / f"{n}.zip").namelist() for n in ["first", "second"]
    )
    assert first == second and not any("__pycache__" in name for name in first)
    if (FOLDER.parent / ".git").exists():
        tracked = subprocess.check_output(
            ["git", "ls-files"], cwd=FOLDER.parent, text=True
        )
        assert {f"mdep-source/{name}" for name in tracked.splitlines()} <= set(first)


def linked_sections():
    """Yield the name and the code of each guide's section that some page links to."""
    links = {
        ((FOLDER / name).parent.joinpath(page).resolve(), anchor)
        for name in NOTEBOOKS
        for cell in cells_of(name)
        for page, anchor in re.findall(r"\(([\w./]+\.ipynb)#([\w-]+)\)", cell["source"])
    }
    for name in [own for own in NOTEBOOKS if own.startswith("guide")]:
        sections, above = {}, {}
        for cell in cells_of(name):
            if cell["cell_type"] == "code":
                for anchor in above.values():
                    sections[anchor] = sections.get(anchor, "") + cell["source"] + "\n"
                continue
            for marks, title in re.findall(r"(?m)^(##+) (.*)", cell["source"]):
                title = re.sub(r"[^\w -]", "", title.rpartition("{#")[2].lower())
                above = {level: own for level, own in above.items() if level < marks}
                above[marks] = title.replace(" ", "-")
        for anchor, code in sections.items():
            if ((FOLDER / name).resolve(), anchor) in links:
                yield f"{name}#{anchor}", code


def test_a_section_that_is_linked_to_needs_no_name_from_before_it(tmp_path):
    pytest.importorskip("ruff")
    sections = dict(linked_sections())
    assert "guide/04_budgets.ipynb#predict-faster" in sections
    for name, code in sections.items():
        (tmp_path / (re.sub(r"\W", "_", name) + ".py")).write_text(code, "utf-8")
    command = "ruff check --isolated --select F821 --output-format concise"
    found = subprocess.run(
        [sys.executable, "-m", *command.split()], cwd=tmp_path, capture_output=True
    )
    assert not found.returncode, found.stdout.decode()


def test_no_table_comes_before_a_pages_first_heading():
    """The site's search would leave it out."""
    for name in NOTEBOOKS:
        prose = [c["source"] for c in cells_of(name) if c["cell_type"] == "markdown"]
        assert "\n|---" not in "\n".join(prose).partition("\n## ")[0], name
