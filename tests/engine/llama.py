"""A real llama-server on loopback."""

import re
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

from tests.lab import free_port


@contextmanager
def llama_server(folder, log, *flags):
    port = free_port()
    command = [folder / "llama/bin/llama-server", "-m", folder / "smol.gguf", "-a", "smol", "--port", str(port)]
    command += ["--host", "127.0.0.1", "-c", "2048", "-np", "1", "-t", "1", "--cache-ram", "0", "--offline"]
    command += ["--chat-template-file", folder / "tools.jinja", *flags]
    url, opener = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while True:
                assert server.poll() is None, log.read_text()
                with suppress(OSError), opener.open(f"{url}/health", timeout=5):
                    break
                time.sleep(0.05)
            yield url
        finally:
            server.kill()


def logged_rates(log, requests):
    """The server's own prefill and decode rates for its last few requests.

    Its decode clock starts at the first token, yet its own figure counts that token too. This one does not.
    """
    timings = re.findall(r"eval time = +([\d.]+) ms / +(\d+) tokens", log.read_text(errors="replace"))[-2 * requests :]
    prefill = [int(tokens) / float(ms) * 1000 for ms, tokens in timings[0::2]]
    return prefill, [(int(tokens) - 1) / float(ms) * 1000 for ms, tokens in timings[1::2]]
