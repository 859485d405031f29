"""Recording a survey, and turning it into a model; evaluation, the simulator and the paper's study."""
