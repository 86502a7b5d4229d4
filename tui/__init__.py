"""A Textual viewer of the record."""
