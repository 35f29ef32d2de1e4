"""One module for each runtime. `base` says what such a module holds."""
