"""Arrays to estimates. No I/O."""
