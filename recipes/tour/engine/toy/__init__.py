"""A toy inference engine. It is not a language model."""
