"""Readers of test runners' output."""
