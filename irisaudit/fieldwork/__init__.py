"""Getting a study labelled: the sample, the progress on it, and the items that need a second look."""
