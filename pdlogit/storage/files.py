"""The file around a saved fit: its version, a checksum, and writing it whole or not at all."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from pdlogit.errors import GlmError, MissingFileError
from pdlogit.results.collection import Collection
from pdlogit.storage.migrations import MIGRATIONS
from pdlogit.storage.schema import from_record, to_record
from pdlogit.storage.values import pack, unpack

VERSION = 2


def _checksum(fit: Any) -> str:
    """Of the values, so that a change of spacing or key order does no harm."""
    return hashlib.sha256(json.dumps(fit, sort_keys=True).encode()).hexdigest()


def write(collection: Collection, path: str | os.PathLike[str]) -> None:
    fit = pack(to_record(collection))
    text = json.dumps(
        {"format": "pdlogit", "version": VERSION, "sha256": _checksum(fit), "fit": fit}
    )
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir() or target.is_dir():
        raise MissingFileError(f"Cannot save to {path}. Name a file in a folder that exists.")
    if target.exists() and not target.is_file():
        raise GlmError(f"{path} is a pipe or a device, which saving would replace. Name a file.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> Collection:
    if not (file := Path(path).expanduser()).is_file():
        raise MissingFileError(f"There is no file {path}. Check the name and the working folder.")
    content = file.read_bytes()
    try:
        saved = json.loads(content)
        if saved["format"] == "pdlogit" and saved["version"] > VERSION:
            raise GlmError(
                f"{path} was saved in a newer format, version {saved['version']}, and this pdlogit "
                f"reads up to version {VERSION}. Upgrade pdlogit."
            )
        if (saved["format"], saved["sha256"]) != ("pdlogit", _checksum(saved["fit"])):
            raise ValueError("the checksum does not match")
        record = unpack(saved["fit"])
        for version in range(saved["version"], VERSION):
            record = MIGRATIONS[version](record)
        return from_record(record)
    except GlmError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise GlmError(
            f"{path} is damaged, or is no fit that pdlogit saved. Restore it, or save it again."
        ) from error
