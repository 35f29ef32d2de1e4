"""Exports a user's module and records its calls, in the process that holds the module."""
