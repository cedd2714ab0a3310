"""A company with a handbook, a finance folder and one ordinary tool, and the files that people really save."""

import json
from contextlib import asynccontextmanager, closing

from reachbot._documents.folder_index import DocumentSource
from reachbot._documents.library import Library
from tests.harness import TOKEN, running_bot

HANDBOOK = """# Handbook

## Return policy

Customers can return unused goods within 30 days.

## Annual leave

Everyone has 25 days of annual leave.

## Parcels

We track every parcel. A lost parcel is replaced within a week.

## 年假

每人每年有 25 天带薪年假。
"""
SALARIES = "# Pay\n\n## Director bonus\n\nThe director bonus is 90,000 zlotys.\n"
PARCELS = '''
from typing import Annotated
from pydantic import Field
from reachbot import Domain

domain = Domain("parcels")

@domain.tool(action="query", examples=["track parcel P-100", "where is parcel P-200", "track my parcel"])
def track(ctx, parcel: Annotated[str, Field(pattern=r"^P-\\d+$")]) -> str:
    """Say where one parcel is, by its number."""
    return f"{parcel} is in Leeds"
'''


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def write_office(folder, model=None, top=None, **more):
    write(folder, {"handbook/handbook.md": HANDBOOK, "finance/pay.md": SALARIES, "domains/parcels.py": PARCELS})
    sources = [{"path": "handbook"}, {"path": "finance", "roles": ["finance"]}]
    tenant = {
        "channels": {"api": {"type": "api", "token": TOKEN}},
        "domains": {"knowledge": {"sources": sources}, "parcels": {}},
        "roles": {
            "driver": {"allow": ["parcels.track"]},
            "staff": {"allow": ["knowledge.ask", "knowledge.notes", "parcels.track"]},
            "finance": {"inherits": ["staff"], "allow": ["knowledge.*"]},
        },
        "users": {
            "bob": {"name": "Bob Miller", "roles": ["staff"]},
            "carol": {"name": "Carol Diaz", "roles": ["finance"]},
            "dan": {"roles": ["driver"]},
        },
    }
    config = {"domain_paths": ["domains"], "tenants": {"acme": tenant | more}, **(top or {})}
    config |= {"models": {"main": model.settings()}} if model else {}
    (folder / "reach.yaml").write_text(json.dumps(config, indent=1))


@asynccontextmanager
async def office(folder, model=None, top=None, **more):
    write_office(folder, model, top, **more)
    async with running_bot(folder) as bot:
        yield bot


def sources(answer):
    return [source for reply in answer["replies"] for source in reply["sources"]]


def library_of(folder, files, cache=None):
    write(folder, files)
    library = Library([DocumentSource(folder)], cache)
    library.refresh()
    return closing(library)


def pdf(*pages, locked=False):
    """Each page is its text, or None for a picture."""
    picture = "q 500 0 0 700 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
    chinese = "/BaseFont /STSong-Light"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids [{' '.join(f'{6 + 2 * n} 0 R' for n in range(len(pages)))}] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        f"<< /Type /Font /Subtype /Type0 {chinese} /Encoding /UniGB-UCS2-H /DescendantFonts [<< /Type /Font /Subtype"
        f" /CIDFontType0 {chinese} /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 4 >> >>] >>",
        f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>",
    ]
    for text in pages:
        lines = [
            f"/A 11 Tf ({line}) Tj T*" if line.isascii() else f"/B 11 Tf <{line.encode('utf-16-be').hex()}> Tj T*"
            for line in (text or "").splitlines()
        ]
        stream = picture if text is None else f"BT 14 TL 50 750 Td {' '.join(lines)} ET"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R"
            " /Resources << /Font << /A 3 0 R /B 4 0 R >> >> >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, offsets = "%PDF-1.4\n", []
    for number, each in enumerate(objects, 1):
        offsets.append(f"{len(body):010} 00000 n \n")
        body += f"{number} 0 obj\n{each}\nendobj\n"
    lock = f"/Encrypt 5 0 R /ID [<{'00' * 16}> <{'00' * 16}>]" if locked else ""
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n{''.join(offsets)}"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {lock} >>"
    return f"{body}{table}{trailer}\nstartxref\n{len(body)}\n%%EOF".encode()
