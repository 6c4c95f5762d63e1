"""What requests take from the operating system: whom it trusts, and how many files may be open."""

import os
import ssl
import sys
from contextlib import suppress
from pathlib import Path

from ..calls import SetupError

_OPEN_FILES = (65_536, 10_240)
"""macOS may refuse the first, though it reports no hard limit."""


def tls_context(ca_file: Path | None) -> ssl.SSLContext | None:
    """The system's authorities, and those in `ca_file`. None where aiohttp's default has them."""
    named = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    # Elsewhere the system's store is OpenSSL's, which truststore would load for each connection.
    if sys.platform in ("darwin", "win32") and not named:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    elif ca_file:
        context = ssl.create_default_context()
    else:
        return None
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        raise SetupError(
            f"ca_file: cannot load {ca_file} ({error.strerror}). Give a certificate in PEM format."
        ) from None
    return context


def allow_more_files() -> None:
    """Each request in flight takes a file descriptor, and macOS begins by allowing 256."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES:
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if 0 <= soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
