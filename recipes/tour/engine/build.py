"""Packs the toy engine into one file, whose bytes depend on the source alone."""

from pathlib import Path
from zipfile import ZipFile, ZipInfo

if __name__ == "__main__":
    Path("build").mkdir(exist_ok=True)
    sources = sorted(Path("toy").glob("*.py"))
    with ZipFile("build/toy.pyz", "w") as archive:
        archive.writestr(ZipInfo("__main__.py"), "from toy.launch import main\nmain()\n")
        for source in sources:
            archive.writestr(ZipInfo(source.as_posix()), source.read_bytes())
    print(f"packed {len(sources)} modules into build/toy.pyz")
