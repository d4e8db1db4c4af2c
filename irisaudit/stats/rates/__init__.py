"""Samples, and the rates that their labels give."""
