"""The YAML model of pet, the front end of PPCG."""
