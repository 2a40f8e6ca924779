"""Finds the commit at which a regression came in. It runs today's tests on each commit's firmware."""
