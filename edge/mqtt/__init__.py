"""The connection to the broker, the messages, and their delivery through outages."""
