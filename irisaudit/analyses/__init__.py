"""One file or folder per question. Each is a function from a view to a section, listed in `irisaudit.registry`."""
