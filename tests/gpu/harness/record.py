"""The two files that a run leaves: its results, and an archive of its logs."""

import io
import json
import tarfile
from pathlib import Path
from typing import Any

RESULTS, LOGS = "results.json", "logs.tar.gz"
# A program that floods its log must not make the archive too large to fetch.
MOST_BYTES_OF_A_LOG = 256 * 1024


def save(out: Path, report: dict[str, Any], logs: Path) -> None:
    """Replaces both files, so that a run that is killed later keeps what it has."""
    out.mkdir(parents=True, exist_ok=True)
    _replace(out / RESULTS, json.dumps(report, indent=1).encode() + b"\n")
    _replace(out / LOGS, _archive(logs))


def _archive(logs: Path) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        for file in sorted(logs.iterdir()):
            content = file.read_bytes()
            if file.suffix in (".out", ".err") and len(content) > MOST_BYTES_OF_A_LOG:
                half = MOST_BYTES_OF_A_LOG // 2
                content = content[:half] + b"\n[the middle is left out]\n" + content[-half:]
            entry = tarfile.TarInfo(f"logs/{file.name}")
            entry.size, entry.mtime = len(content), int(file.stat().st_mtime)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def _replace(file: Path, content: bytes) -> None:
    draft = file.with_name(f".{file.name}.part")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
