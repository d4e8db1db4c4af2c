"""What an analysis returns, as data: a section with its tables and charts. Nothing here reads a study or draws."""
