"""The cases and the misbehaving backend of `opcliff selftest`."""
