"""Record traces in two passes, with the NVBit tool in tracer/ or with the emulator.

Both go through the same native session, which takes its settings from variables and reports in a status file.
"""
