"""The schedtree command and the terminal app."""
