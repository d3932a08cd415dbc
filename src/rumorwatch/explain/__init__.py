"""Why one cascade has its score."""
