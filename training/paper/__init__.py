"""What only the paper's experiments need: its networks, baselines and front ends' examples, and the study."""
