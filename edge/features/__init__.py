"""Packets to windows of moments. Training uses the same code, so the two cannot disagree."""
