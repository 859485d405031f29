"""A radio map: each link's moments at any place, fitted to a survey, and how real windows differ from it."""
