"""Everything between a recipe and a verdict."""
