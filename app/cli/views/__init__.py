"""Results and states as documents, whatever format they are then written in."""
