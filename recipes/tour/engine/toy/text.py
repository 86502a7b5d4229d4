"""The tokenizer and the chat template."""

from __future__ import annotations

import json
import re
import zlib
from typing import Any

_TOKEN = re.compile(r"<\|\w+\|>| ?\w+| ?[^\w\s]|\s")


def split(text: str) -> list[str]:
    return _TOKEN.findall(text)


def identify(token: str) -> int:
    return zlib.crc32(token.encode(errors="replace")) % 50_000


def render(request: Any) -> str:
    """The prompt of a request to any of the three APIs."""
    if "prompt" in request:
        return str(request["prompt"])
    turns = request["messages"] if "messages" in request else request["input"]
    if isinstance(turns, str):
        turns = [{"role": "user", "content": turns}]
    tools = [tool.get("function", tool) for tool in request.get("tools") or ()]
    declared = "".join(f"<|tool|>{tool['name']} {json.dumps(tool.get('parameters'))}\n" for tool in tools)
    return declared + "".join(map(_turn, turns)) + "<|assistant|>"


def _turn(turn: Any) -> str:
    if turn.get("type") == "function_call_output" or turn.get("role") == "tool":
        return f"<|result|>{turn.get('output') or turn['content']}\n"
    calls = [turn] if turn.get("type") == "function_call" else [call["function"] for call in turn.get("tool_calls", ())]
    if calls:
        return "".join(f"<|call|>{call['name']} {call['arguments']}\n" for call in calls)
    content = turn["content"]
    return f"<|{turn['role']}|>{content if isinstance(content, str) else ''.join(part['text'] for part in content)}\n"
