"""Where large things live: one protocol, on a folder and on S3."""

from importlib.util import find_spec
from pathlib import Path

from reachbot._blobs.folder import FolderBlobs
from reachbot._blobs.protocol import BlobStore

__all__ = ["open_blobs"]


def open_blobs(location: str, tenant: str) -> BlobStore:
    """One tenant's part of the config's `blobs`. It contacts nothing, and raises `ValueError` with advice."""
    if not location.startswith("s3://"):
        return FolderBlobs(Path(location) / tenant)
    if not find_spec("obstore"):
        raise ValueError("this needs the s3 extra: in the checkout, run pip install '.[s3]'")
    from reachbot._blobs.s3 import S3Blobs

    return S3Blobs(f"{location}/{tenant}")
