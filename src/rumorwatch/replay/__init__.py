"""Reading sources, training, and running the engine over history."""
