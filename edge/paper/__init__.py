"""What only the paper's experiments need on a board: its front ends and its float networks."""
