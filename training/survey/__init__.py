"""Reading a survey: its table, its zones and its captures."""
