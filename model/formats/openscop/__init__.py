"""OpenScop, the exchange format of Clan, Clay, Pluto and CLooG."""
