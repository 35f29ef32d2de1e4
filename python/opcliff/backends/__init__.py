"""One package for each runtime. `base` says what such a package defines; `registry` finds them."""
