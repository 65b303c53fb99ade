"""Open every page of the built site in headless Chromium, and list what is wrong."""

from __future__ import annotations

import functools
import re
import shutil
import threading
from collections.abc import Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag

from playwright.sync_api import Page, Route, sync_playwright

ROOT = Path(__file__).parents[1]
SITE = ROOT / "_docs"
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
INSPECT = """() => {
    const prose = document.querySelector("main").cloneNode(true);
    prose.querySelectorAll("pre, code, math, script, style").forEach(e => e.remove());
    return {
        prose: prose.textContent,
        links: [...document.querySelectorAll("a[href]")].map(a => a.href),
        broken: [...document.images].filter(i => !i.naturalWidth).map(i => i.src),
        alarms: document.querySelectorAll(
            ".cell-output-error, .cell-output-stderr, merror").length,
        listed: document.querySelectorAll("#quarto-sidebar a.active").length,
        overflow: document.documentElement.scrollWidth - window.innerWidth,
    };
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


@functools.cache
def link_works(link: str, home: str) -> bool:
    """Say whether a link leads to a file of the site, and to an anchor in it."""
    address, anchor = urldefrag(link)
    path = SITE / unquote(address.removeprefix(home))
    path = path / "index.html" if path.is_dir() else path
    if not address.startswith(home) or not path.is_file():
        return False
    return not anchor or f'id="{unquote(anchor)}"' in path.read_text(encoding="utf-8")


def faults_of(page: Page, home: str) -> Iterator[str]:
    """Yield the faults of the open page."""
    found = page.evaluate(INSPECT)
    yield from (
        f"dead link {link}"
        for link in set(found["links"])
        if not link_works(link, home)
    )
    yield from (f"broken image {source}" for source in found["broken"])
    yield from (
        f"raw markup {text}"
        for text in re.findall(r"\$\S*|\\[a-z]+|\]\(\S*|:::", found["prose"])
    )
    if found["alarms"]:
        yield "a stored error or warning"
    if not found["listed"]:
        yield "not in the sidebar"
    if found["overflow"] > 1:
        yield f"{found['overflow']} pixels wider than a phone"


def check(page: Page, home: str, names: list[str]) -> list[str]:
    """Return the faults of all pages, and of the search."""
    faults: list[str] = []

    def note(fault: str) -> None:
        faults.append(f"{page.url.removeprefix(home)}: {fault}")

    def guard(route: Route) -> None:
        if route.request.url.startswith(home):
            route.continue_()
        else:
            note(f"outside request {route.request.url}")
            route.abort()

    page.route("**/*", guard)
    page.on("pageerror", lambda error: note(f"script error {error}"))
    page.on(
        "response",
        lambda reply: note(f"missing {reply.url}") if reply.status >= 400 else None,
    )
    page.set_viewport_size({"width": 390, "height": 844})
    for name in names:
        page.goto(home + name)
        for fault in faults_of(page, home):
            note(fault)
    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto(home)
    page.click("#quarto-search button")
    page.keyboard.type("niching")
    page.wait_for_selector(".search-result-title:has-text('NSGA-III')")
    return faults


def main() -> None:
    names = [path.relative_to(SITE).as_posix() for path in sorted(SITE.rglob("*.html"))]
    notebooks = [
        path
        for path in ROOT.glob("nbs/**/*.ipynb")
        if ".ipynb_checkpoints" not in path.parts
    ]
    if len(names) != len(notebooks):
        raise SystemExit(
            f"{len(notebooks)} notebooks have {len(names)} pages. Run make docs."
        )
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        raise SystemExit(f"Put one of {BROWSERS} on PATH.")
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(QuietHandler, directory=str(SITE))
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        faults = check(
            browser.new_page(), f"http://127.0.0.1:{server.server_port}/", names
        )
    if faults:
        raise SystemExit("\n".join(faults))
    print(f"{len(names)} pages are sound.")


if __name__ == "__main__":
    main()
