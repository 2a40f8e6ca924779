"""Users' own files: tables, and meters' logs."""
