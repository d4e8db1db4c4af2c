"""From a model's replies to a verdict."""
