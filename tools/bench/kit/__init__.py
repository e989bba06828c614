"""The GPU kit. `write` makes it, `launch` starts it elsewhere, and `__main__` runs its stages."""
