"""Transmitters' channels from their mixed symbols, with no pilots."""
