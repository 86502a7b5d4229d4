"""Draw docs/screenshot.svg from a real run of the tour, on the built-in cluster: `make screenshot`."""

import asyncio
import re
import tempfile
from pathlib import Path

from sparkqual.orchestrator.record.home import Home
from sparkqual.orchestrator.record.record import Record
from sparkqual.tui import themes
from sparkqual.tui.app import Viewer
from sparkqual.tui.commands import sparkqual
from sparkqual.tui.screens.live import LiveScreen

SCREENSHOT = Path(__file__).parents[1] / "docs" / "screenshot.svg"
SIZE = 160, 30


async def screenshot(home: Home) -> str:
    number = int(await sparkqual(home, "demo", "--detach"))
    viewer = Viewer(Record(home), number)
    viewer.theme = themes.DARK.name
    async with viewer.run_test(size=SIZE) as pilot:
        screen = viewer.screen
        assert isinstance(screen, LiveScreen)
        while screen.snapshot.live:
            await asyncio.sleep(0.2)
        if screen.snapshot.judgement.reasons:
            raise SystemExit("the tour did not qualify: " + "; ".join(screen.snapshot.judgement.reasons))
        # To the baseline's failing probe, whose cases and log then fill the side panels.
        await pilot.press("g", *["left"] * 5, *["right"] * 3)
        await pilot.pause(1)
        return viewer.export_screenshot(title="sparkqual demo --tui", simplify=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        svg = asyncio.run(screenshot(Home(Path(folder))))
    # GitHub fetches no font for an image, and some renderers drop the spaces that a span begins with.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL).replace("<svg ", '<svg xml:space="preserve" ', 1)
    SCREENSHOT.write_text(svg.replace("Fira Code, monospace", "Menlo, Consolas, DejaVu Sans Mono, monospace"))


if __name__ == "__main__":
    main()
