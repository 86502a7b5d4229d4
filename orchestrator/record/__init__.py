"""The SQLite record: evidence in, evidence out."""
