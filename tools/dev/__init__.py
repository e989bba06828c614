"""The commands of ./dev. They run on the system's Python 3.9+, with the standard library alone."""
