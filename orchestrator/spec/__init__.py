"""The hosts and recipe formats."""
