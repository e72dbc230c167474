"""The parts of the lab that stand in for hardware, and the scripts that fill and check it."""
