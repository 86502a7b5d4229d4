import asyncio
import socket

import pytest

from sparkqual.orchestrator.client.engine import Engine
from sparkqual.orchestrator.client.prompt import Message, Prompt
from sparkqual.orchestrator.spec.checks import Api
from tests.engine.stub import Answer, Stub


@pytest.mark.parametrize(
    ("served", "dialect"), [("vllm", "vllm"), ("sglang", "sglang"), ("llamacpp", "llama.cpp"), ("ds4", "openai")]
)
async def test_the_dialect_is_detected(serve, served, dialect):
    found = await (await serve(Stub(dialect=served))).engine.describe()
    assert (found.model, found.context, found.dialect) == ("stub", 1 << 21, dialect)


async def test_describing_again_forgets_the_last_launch(serve):
    engine = (await serve(stub := Stub())).engine
    await engine.describe()
    stub.dialect = "llamacpp"
    await engine.describe()
    assert (await engine.dialect()).value == "llama.cpp"


async def test_a_closed_port_neither_answers_nor_raises():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        async with Engine(f"http://127.0.0.1:{held.getsockname()[1]}") as engine:
            assert not await engine.answers("/health")
            assert await engine.generates() == "the connection closed with no reply"


async def test_an_engine_that_lists_models_but_hangs_is_not_ready(serve):
    engine = (await serve(Stub(lambda _: Answer(text="", hang=True)))).engine
    assert await engine.answers("/v1/models")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(engine.generates(), 0.2)


async def test_a_model_with_no_chat_template_is_ready_by_completions(serve):
    stub = Stub(lambda asked: Answer() if "prompt" in asked.body else Answer(status=400, error="no chat template"))
    assert await (await serve(stub)).engine.generates() is None


async def test_the_key_is_sent_and_its_lack_is_explained(serve):
    assert await (await serve(Stub(key="k"), client={"api_key": "k\n"})).engine.generates() is None
    assert "HTTP 401" in await (await serve(Stub(key="k"))).engine.generates()


async def test_a_proxy_in_the_environment_is_ignored(serve, monkeypatch):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{held.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert await (await serve(Stub())).engine.answers("/v1/models")


async def test_extra_fields_override_remove_and_reach_the_counter(serve):
    extra = {"chat_template_kwargs": {"thinking": False}, "top_k": 1}
    engine = (await serve(stub := Stub(), client={"model": "mine", "extra": extra})).engine
    prompt = Prompt((Message("user", "Hi"),), 4, extra={"top_k": 2, "temperature": None})
    await engine.send(Api.CHAT, await engine.body(Api.CHAT, prompt))
    await engine.count(Api.CHAT, prompt)
    body = stub.asked[0].body
    assert (body["model"], body["top_k"], "temperature" in body) == ("mine", 2, False)
    assert stub.counted[-1]["chat_template_kwargs"] == {"thinking": False}


async def test_256_streams_run_at_once(serve):
    engine = (await serve(stub := Stub(lambda _: Answer(text="", hang=True), cache=0))).engine
    body = await engine.body(Api.CHAT, Prompt((Message("user", "Hi"),), 4))
    sending = asyncio.gather(*(engine.send(Api.CHAT, body) for _ in range(256)))
    async with asyncio.timeout(60):
        while stub.in_flight < 256:
            await asyncio.sleep(0.02)
    assert not sending.done()
    sending.cancel()
    await asyncio.gather(sending, return_exceptions=True)
