"""How well a model does on a survey's test rows, beside simple baselines."""
