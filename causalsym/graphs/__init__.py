"""Graph algorithms: separation, adjustment, front doors, instruments, hedges and projection."""
