"""Which files of a folder are its documents: none that is hidden, and none that a link brings in from outside."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path


def documents_in(
    root: Path, suffixes: Collection[str], *, on_error: Callable[[OSError], None] | None = None
) -> Iterator[Path]:
    """`root` has no links in it. `on_error` hears of each folder that cannot be listed."""
    for folder, subfolders, names in os.walk(root, onerror=on_error):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names)):
            # Only a link needs resolving, which is most of the cost in a large folder.
            if os.path.islink(path):  # noqa: PTH114 - it never raises
                yield from filter(None, [document_at(root, path, suffixes)])
            elif not path.name.startswith(".") and path.suffix.lower() in suffixes and os.path.isfile(path):  # noqa: PTH113
                yield path


def document_at(root: Path, path: Path, suffixes: Collection[str]) -> Path | None:
    """Where a path leads once links are followed, if that is a document in the folder."""
    try:
        real = path.resolve(strict=True)
        hidden = any(part.startswith(".") for part in real.relative_to(root).parts)
    except (OSError, ValueError, RuntimeError):
        return None
    return real if not hidden and real.suffix.lower() in suffixes and real.is_file() else None
