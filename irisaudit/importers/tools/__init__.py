"""The logs of other tools, each read into a table with its judges and labels named."""
