"""Kinds of file: each is read into a table, whatever its columns mean."""
