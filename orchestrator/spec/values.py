"""Scalars as people type them."""

Duration = float
"""Seconds."""
Fraction = float
"""`3%` is 0.03."""
Name = str
Regex = str
RelativePath = str
Template = str
"""Text that may hold `${{ }}`."""
