"""The main screen's behaviour, one controller for each area. `keys.py` says which key calls what."""
