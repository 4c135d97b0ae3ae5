"""The DVC stages and the Hydra sweep. Each reads `Params`, and writes where `Outputs` says."""
