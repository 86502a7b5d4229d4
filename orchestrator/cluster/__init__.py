"""Connections to nodes, and what can be known of their life."""
