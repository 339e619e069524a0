"""The current state with its history, scripts and journal, and the service that front ends call."""
