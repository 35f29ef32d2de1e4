"""Finds where a backend stops agreeing with PyTorch, and proves it."""
