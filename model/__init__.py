"""Everything that is not a front end."""
