"""What a model is shown of a window, and how its answer is read."""
