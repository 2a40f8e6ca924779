"""The sections of `report.html` that follow the verdicts. One without panels is left out."""
