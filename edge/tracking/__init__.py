"""What is carried from one fix to the next: the track and the zone."""
