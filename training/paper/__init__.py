"""The paper's networks, and the methods that it compares them with."""
