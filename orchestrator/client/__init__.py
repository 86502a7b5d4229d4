"""The OpenAI-compatible API: sizing, streams, load."""
