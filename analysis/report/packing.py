"""Compressed data as a script: a page opened from disk may load scripts, but may not fetch."""

import base64
import re
import zlib

from .folder import Folder


def write_packed(folder: Folder, name: str, data: bytes) -> str:
    """Write a file for `hustings.unpack` to read, and return its path."""
    text = base64.b64encode(zlib.compress(data)).decode()
    return folder.write("data", name, ".js", f'hustings.receive("{text}");\n')


def from_script(script: bytes) -> bytes:
    """The data in a file that `write_packed` wrote. Any other raises ValueError."""
    try:
        if found := re.fullmatch(rb'hustings\.receive\("(.*)"\);\n', script):
            return zlib.decompress(base64.b64decode(found[1]))
    except zlib.error:
        pass
    raise ValueError("not a report's packed data")
