"""`python -m opcliff`."""

from opcliff.launcher import main

main()
