"""Compiles a recursion, and advances batches of its trials."""
