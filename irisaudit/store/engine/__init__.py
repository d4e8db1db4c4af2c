"""The DuckDB file: opening it, taking turns on it, and the inbox beside it."""
