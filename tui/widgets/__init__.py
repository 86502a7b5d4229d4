"""Widgets that draw only the lines in view, so that a key costs the same in a run of any size."""
