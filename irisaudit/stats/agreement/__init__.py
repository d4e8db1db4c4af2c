"""How well raters agree with each other, and judges with a reference."""
