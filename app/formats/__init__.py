"""Users' files to tasks and samples, and back."""
