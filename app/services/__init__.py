"""Use cases, shared by the routes and the commands."""
