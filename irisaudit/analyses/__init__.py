"""One file or folder for each question, listed in `registry.py`. They only read."""
