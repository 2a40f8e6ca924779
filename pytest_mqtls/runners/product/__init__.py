"""The user's own firmware, watched from outside."""
