"""An interactive explorer for isl schedule trees."""
