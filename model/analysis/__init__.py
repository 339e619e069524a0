"""Dependences, verdicts and facts about loops."""
