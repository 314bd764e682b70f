"""The bytes of a saved file.

    magic | format (uint32) | header length (uint64) | JSON header | arrays | CRC-32 of all before

Numbers are little-endian. Each array starts at a multiple of 64 bytes, and the header gives its
dtype, shape, order and offset from the first of them.
"""

import json
import math
import os
import secrets
import shutil
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np

from arraybandits.backend.trees import FORMAT

_MAGIC = b"arraybandits\r\n\x1a\n"
_PREFIX, _CHECKSUM = struct.Struct("<16sIQ"), struct.Struct("<I")
_ALIGNMENT = 64
_CHUNK = 2**22


def write(tree: Any, path: str | os.PathLike[str]) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    body = _Body()
    header = json.dumps(body.encode(tree)).encode()
    header += b" " * (-(_PREFIX.size + len(header)) % _ALIGNMENT)
    pieces = [_PREFIX.pack(_MAGIC, FORMAT, len(header)), header, *body.pieces]
    target = Path(path).resolve()
    draft = target.with_name(f".arraybandits-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file, ThreadPoolExecutor(1) as helper:
            if target.exists():
                shutil.copymode(target, draft)
            checksum = helper.submit(reduce, lambda crc, piece: zlib.crc32(piece, crc), pieces, 0)
            file.writelines(pieces)
            file.write(_CHECKSUM.pack(checksum.result()))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as file:
        prefix = file.read(_PREFIX.size)
        if not prefix or not _MAGIC.startswith(prefix[: len(_MAGIC)]):
            raise ValueError(f"{path} is not a file saved by arraybandits")
        size = os.fstat(file.fileno()).st_size - _CHECKSUM.size
        if size < _PREFIX.size:
            raise ValueError(f"{path} is cut short")
        _, version, header_size = _PREFIX.unpack(prefix)
        if version > FORMAT:
            raise ValueError(
                f"{path} has format version {version}; upgrade arraybandits to load it"
            )
        contents, checksum = _read_with_checksum(file, size)
        if file.read() != _CHECKSUM.pack(checksum):
            raise ValueError(f"{path} is cut short or altered: its checksum does not match")
    start = _PREFIX.size + header_size
    return _decode(json.loads(contents[_PREFIX.size : start].tobytes()), contents[start:])


def _read_with_checksum(file: BufferedReader, size: int) -> tuple[Any, int]:
    contents, checksum = np.empty(size, np.uint8), 0

    def include(chunk: Any) -> None:
        nonlocal checksum
        checksum = zlib.crc32(chunk, checksum)

    file.seek(0)
    with ThreadPoolExecutor(1) as helper:  # It sums one chunk while the next is read.
        for start in range(0, size, _CHUNK):
            file.readinto(chunk := contents[start : start + _CHUNK].data)
            helper.submit(include, chunk)
    return contents, checksum


class _Body:
    """Collects the arrays of a tree, and gives the rest of it in a form that JSON keeps exactly."""

    def __init__(self) -> None:
        self.pieces: list[Any] = []
        self._size = 0

    def encode(self, node: Any) -> Any:
        if node is None or type(node) in (bool, int, float, str):
            return node
        if type(node) is list:
            return list(map(self.encode, node))
        if type(node) is tuple:
            return {"tuple": list(map(self.encode, node))}
        if type(node) is dict:
            return {"dict": [[self.encode(key), self.encode(value)] for key, value in node.items()]}
        if isinstance(node, np.generic) and node.dtype.kind in "fiubU":
            return node.item()
        if isinstance(node, np.ndarray) and node.dtype.kind in "fiub":
            return {"array": self._add(node)}
        raise ValueError(
            f"cannot save {node!r}: only numbers, text, tuples and arrays can be saved"
        )

    def _add(self, array: Any) -> list[Any]:
        order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        flat = array.astype(array.dtype.newbyteorder("<"), copy=False).ravel(order)
        entry = [flat.dtype.str, array.shape, order, self._size]
        padding = bytes(-flat.nbytes % _ALIGNMENT)
        self.pieces += [flat.view(np.uint8), padding]
        self._size += flat.nbytes + len(padding)
        return entry


def _decode(node: Any, body: Any) -> Any:
    match node:
        case list():
            return [_decode(item, body) for item in node]
        case {"tuple": items}:
            return tuple(_decode(items, body))
        case {"dict": pairs}:
            return dict(_decode(pairs, body))
        case {"array": [str(dtype), shape, order, offset]} if np.dtype(dtype).kind in "fiub":
            return np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape, order=order)
        case dict():
            raise ValueError(f"the saved state is malformed: {str(node)[:80]}")
    return node
