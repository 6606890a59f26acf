"""Wire formats, with no I/O and no clock, and the few system calls that both daemons share."""
