"""Rows become items, labels and verdicts, and enter a study all or nothing."""
