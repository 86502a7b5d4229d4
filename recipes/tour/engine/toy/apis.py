"""A generation, as each API gives it: every function yields the events of a stream, and returns the whole reply."""

from __future__ import annotations

from collections.abc import Generator

from .model import Generation

Document = dict[str, object]
Events = Generator[Document, None, Document]


def chat(generation: Generation, logprobs: bool) -> Events:
    said = []
    for token, logprob in generation:
        said.append({"token": token, "logprob": logprob})
        scores = {"content": said[-1:]} if logprobs else None
        yield {"choices": [{"index": 0, "delta": _message(generation, token, len(said) == 1), "logprobs": scores}]}
    finish = "length" if generation.truncated else "tool_calls" if generation.tool else "stop"
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    usage = _usage(generation, "prompt_tokens", "completion_tokens")
    yield {"choices": [], "usage": usage}
    message = _message(generation, "".join(str(each["token"]) for each in said), True)
    scores = {"content": said} if logprobs else None
    return {"choices": [{"index": 0, "message": message, "logprobs": scores, "finish_reason": finish}], "usage": usage}


def _message(generation: Generation, text: str, first: bool) -> Document:
    if not generation.tool:
        return {"role": "assistant", "content": text}
    call = {"id": "call_toy", "type": "function", "function": {"name": generation.tool, "arguments": text}}
    return {"role": "assistant", "tool_calls": [{"index": 0, **(call if first else {"function": {"arguments": text}})}]}


def completions(generation: Generation, logprobs: bool) -> Events:
    def choice(said: list[tuple[str, float]], finish: str | None) -> Document:
        tokens = [token for token, _ in said]
        scores = {"tokens": tokens, "token_logprobs": [logprob for _, logprob in said]} if logprobs else None
        return {"choices": [{"index": 0, "text": "".join(tokens), "logprobs": scores, "finish_reason": finish}]}

    said = []
    for each in generation:
        said.append(each)
        yield choice([each], None)
    finish = "length" if generation.truncated else "stop"
    usage = _usage(generation, "prompt_tokens", "completion_tokens")
    yield {**choice([], finish), "usage": usage}
    return {**choice(said, finish), "usage": usage}


def responses(generation: Generation, logprobs: bool) -> Events:
    def item(text: str) -> Document:
        if generation.tool:
            return {"type": "function_call", "call_id": "call_toy", "name": generation.tool, "arguments": text}
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}

    yield {"type": "response.created", "response": {"status": "in_progress"}}
    text = ""
    for token, _ in generation:
        if not text:
            yield {"type": "response.output_item.added", "item": item("")}
        text += token
        yield {
            "type": f"response.{'function_call_arguments' if generation.tool else 'output_text'}.delta",
            "delta": token,
        }
    status = "incomplete" if generation.truncated else "completed"
    response: Document = {
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if generation.truncated else None,
        "output": [item(text)],
        "usage": _usage(generation, "input_tokens", "output_tokens"),
    }
    yield {"type": f"response.{status}", "response": response}
    return response


def _usage(generation: Generation, prompt: str, output: str) -> Document:
    cached = {"cached_tokens": generation.cached}
    return {prompt: len(generation.rows), output: generation.made, f"{prompt}_details": cached}
