"""Simulate a plan's samples: staging, priming, simulator adapters, jobs and the result cache."""
