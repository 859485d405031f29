"""The long-running process: settings, messages, the broker and the main loop."""
