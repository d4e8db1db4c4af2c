"""Planning a run of a judge, carrying it out and resuming it."""
