"""Fixed boards that hear tags, and the locator that joins what they heard."""
