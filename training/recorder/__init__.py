"""Recording a survey from a live source, for both the terminal and the page."""
