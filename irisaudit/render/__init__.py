"""Sections as text, data frames, pictures, LaTeX and HTML. A renderer knows no analysis and no store."""
