"""A study as files for a paper, with the data from which a reviewer can check them."""
