"""Changes that mend a study. Each is one entry in its history, and deletes nothing that a person labelled."""
