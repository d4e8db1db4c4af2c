"""An answer as data (a section with its tables and charts), its renderers, and the export."""
