"""Qualify changes to LLM inference engines on a real cluster."""

__version__ = "0.1.0"
