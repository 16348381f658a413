"""Getting the public datasets, and weights for plugins, onto disk."""
