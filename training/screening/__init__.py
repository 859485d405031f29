"""Checks on a survey's train rows: which senders to learn, and which rows to leave out."""
