"""Models that run in this process, or in its replicas."""
