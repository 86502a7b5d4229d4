"""Packs the toy engine into one file."""

import zipapp
from pathlib import Path

if __name__ == "__main__":
    Path("build").mkdir(exist_ok=True)
    sources = set(Path("toy").glob("*.py"))
    zipapp.create_archive(".", "build/toy.pyz", main="toy.launch:main", filter=lambda path: path in sources)
    print(f"packed {len(sources)} modules into build/toy.pyz")
