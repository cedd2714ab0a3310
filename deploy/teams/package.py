"""Make the zip that Teams installs, from the manifest and the icons beside this file."""

import argparse
import json
from pathlib import Path
from uuid import UUID
from zipfile import ZipFile

HERE = Path(__file__).parent


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("app_id", type=UUID, help="the bot's Microsoft App ID")
    parser.add_argument("site", help="the https:// page that Teams links to for help, privacy and terms")
    parser.add_argument("--output", default="reach-teams.zip")
    given = parser.parse_args(arguments)
    if not given.site.startswith("https://"):
        parser.error("the site must begin with https://")

    manifest = (HERE / "manifest.json").read_text(encoding="utf-8")
    for name, value in {"APP_ID": str(given.app_id), "SITE": given.site.rstrip("/")}.items():
        manifest = manifest.replace(f'"${{{name}}}"', json.dumps(value))
    with ZipFile(given.output, "w") as package:
        package.writestr("manifest.json", manifest)
        for icon in json.loads(manifest)["icons"].values():
            package.write(HERE / icon, icon)
    print(f"Wrote {given.output}")


if __name__ == "__main__":
    main()
