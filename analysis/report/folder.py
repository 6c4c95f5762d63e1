"""A report's folder, which may also hold the user's own files.

A report is written aside, and takes the place of the one before it only when it is complete. A
ledger lists its files, so that the next report removes those and no others.
"""

import re
from pathlib import Path

from ..ledger import LEDGER, PAGES, check_pages, replaceable
from ..writing import Draft

STANDALONE = PAGES[1]


class Folder:
    def __init__(self, out: Path) -> None:
        check_pages(out)
        self._draft = Draft(out)
        self.root = self._draft.path
        """Where to write, until `publish`."""
        self._written: dict[str, str] = {}  # by case-folded name, as macOS and Windows see them

    def claim(self, folder: str, name: str, suffix: str) -> str:
        """The relative path of a new file, as near to `name` as every file system allows."""
        stem = re.sub(r"[^\w.-]+", "_", name).encode()[:200].decode(errors="ignore") or "_"
        path, copy = f"{folder}/{stem}{suffix}", 1
        while path.casefold() in self._written:
            copy += 1
            path = f"{folder}/{stem}-{copy}{suffix}"
        self._written[path.casefold()] = path
        (self.root / folder).mkdir(exist_ok=True)
        return path

    def write(self, folder: str, name: str, suffix: str, text: str) -> str:
        path = self.claim(folder, name, suffix)
        (self.root / path).write_text(text, encoding="utf-8", errors="replace", newline="\n")
        return path

    def publish(self) -> Path:
        """Replace the earlier report with this one, and return the path of its page."""
        out, names = self._draft.out, set(self._written.values())
        ledger = "".join(f"{name}\n" for name in sorted(names))
        (self.root / LEDGER).write_text(ledger, encoding="utf-8", newline="\n")
        earlier = replaceable(out)
        if not (out / LEDGER).is_file():  # The other files may be the user's.
            earlier &= {*names, *PAGES}
        self._draft.publish(earlier, [LEDGER])
        return out / PAGES[0]
