"""Choosing what people label: draws, panels and forecasts."""
