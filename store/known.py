"""Telling, without a look-up, that a store lacks a call. Most of a night's calls are new."""

import struct

from .records import KEY_SIZE

PAGE = 50_000
_BYTES = 1 << 21  # whatever the size of the study; wrong for 3% of new keys with a million stored
_TWO_BITS = [1 << (byte & 7) | 1 << (byte + 1 + byte // 8 % 7 & 7) for byte in range(256)]
_HEAD = struct.Struct(f">I{KEY_SIZE - 4}x")  # The first four bytes of a key choose its bits.
_PAST_ALL = b"\xff" * (KEY_SIZE + 1)


class KnownKeys:
    """A blocked Bloom filter of the keys of calls. Keys are digests already, so it needs no hash.

    It takes the store's keys a page at a time and in order, so that no resume waits for them all.
    """

    def __init__(self) -> None:
        self.loaded_to = b""
        """Any key after this one may be in the store."""
        self._seen = bytearray(_BYTES)

    @property
    def whole(self) -> bool:
        return self.loaded_to == _PAST_ALL

    def load(self, page: bytes) -> None:
        """Take the next `PAGE` keys after `loaded_to`, or all that remain, end to end."""
        for (head,) in _HEAD.iter_unpack(page):
            self._seen[head >> 11] |= _TWO_BITS[head & 255]  # `add`, without a call for each
        self.loaded_to = page[-KEY_SIZE:] if len(page) == PAGE * KEY_SIZE else _PAST_ALL

    def add(self, key: bytes) -> None:
        self._seen[int.from_bytes(key[:4]) >> 11] |= _TWO_BITS[key[3]]

    def may_hold(self, key: bytes) -> bool:
        bits = _TWO_BITS[key[3]]
        return self._seen[int.from_bytes(key[:4]) >> 11] & bits == bits or key > self.loaded_to
