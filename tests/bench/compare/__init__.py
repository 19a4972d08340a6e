"""The benchmark of outgate beside its peers."""
