"""The public structural causal models: finite tables (`Model`) and equations (`SymbolicModel`)."""
