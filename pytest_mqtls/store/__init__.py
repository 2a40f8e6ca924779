"""What is kept on disk: runs, histories and acceptances."""
