"""What every part stands on: the registry, options, directions, limits and errors."""
