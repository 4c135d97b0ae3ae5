"""The steps joined: each module is one thing a user asks for, shared by the CLI and the pipeline."""
