"""How the tuner makes candidates and chooses which one to try next."""
