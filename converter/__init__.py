"""Keras model to a checked int8 model."""
