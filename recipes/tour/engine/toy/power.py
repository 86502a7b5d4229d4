"""The tour's staged power cut."""

import os
import time
from pathlib import Path


def cut() -> None:
    """Reboot this node of the built-in cluster, on an arm's first attempt. A real node has no such switch."""
    switch = os.environ.get("SPARKQUAL_REBOOT")
    if switch and os.environ.get("SPARKQUAL_ATTEMPT") == "1":
        print("toy: pulling the plug on this node", flush=True)
        Path(switch).write_text(os.environ.get("TOY_SECONDS_DOWN", "0.5"))
        time.sleep(60)
