from contextlib import AsyncExitStack

import pytest

from sparkqual.orchestrator.client.engine import Engine
from tests.engine.stage import BareStage


@pytest.fixture
async def serve():
    """Starts a stub, and gives a stage in front of it."""
    async with AsyncExitStack() as stack:

        async def start(stub, *, client=None, **fields):
            url = await stub.start()
            stack.push_async_callback(stub.runner.cleanup)
            return BareStage(await stack.enter_async_context(Engine(url, **client or {})), **fields)

        yield start
