"""Bringing a table into one shape: a row per response or rating, and a column per field."""
