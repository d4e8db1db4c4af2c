"""Sections as text, JSON, DataFrames, figures, LaTeX and HTML. No renderer knows an analysis."""
