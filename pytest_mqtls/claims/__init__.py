"""What a test asks for: quantities, relations and sweeps, and the loop that measures them."""
