"""Survey to Keras model; the simulator, baselines and evaluation. Nothing here runs on a board."""
