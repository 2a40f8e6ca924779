"""What is kept on disk: runs, history, and users' own tables."""
