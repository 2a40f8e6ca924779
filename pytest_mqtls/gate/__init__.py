"""The regression gate: against a base build for a pull request, and against the history at night."""
