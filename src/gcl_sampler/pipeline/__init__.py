"""The DVC stages, the Hydra sweep and the study. Each reads `Params` and writes where `Outputs` says."""
