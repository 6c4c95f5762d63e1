"""Which files in a folder are a report's. A run asks before it begins, so this needs no pandas."""

import re
from pathlib import Path

from .writing import check_free

LEDGER = ".report-files"
PAGES = ("index.html", "standalone.html")
_SIGNED = b'<meta name="generator" content="hustings">'
_OURS = re.compile(r"(figures|tables|data)/[\w.-]+\.\w+")


def replaceable(out: Path) -> set[str]:
    """The files in a folder that a new report may replace or remove."""
    ledger, page = out / LEDGER, out / PAGES[0]
    if ledger.is_file():
        names = ledger.read_text(encoding="utf-8", errors="replace").splitlines()
    elif page.is_file() and _SIGNED in page.read_bytes()[:1000]:
        # A copy of a report may have lost its ledger, which is a hidden file.
        names = [path.relative_to(out).as_posix() for path in out.glob("*/*")]
    else:
        return set()
    return {LEDGER, *PAGES, *filter(_OURS.fullmatch, names)}


def check_pages(out: Path) -> None:
    """Refuse a folder with a page of the user's own, before any work is spent on a report."""
    if not replaceable(out):
        for name in PAGES:
            check_free(out / name)
