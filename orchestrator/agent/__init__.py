"""The program that runs on a node. Python 3.10, standard library only, and relative imports only."""
