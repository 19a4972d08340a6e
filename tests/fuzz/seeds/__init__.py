"""One module for each fuzz target, whose seeds() yields the inputs that it starts from."""
