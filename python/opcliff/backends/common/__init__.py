"""Helpers that the adapters of several runtimes share. This package is not a runtime."""
