"""What is done to a user's module in the process that holds it: exporting it, and running it."""
