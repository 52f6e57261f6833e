"""Run a student's cells in another process, within limits of time and memory.

This survives accidents and simple tricks. It is no sandbox: the cells run with our permissions.
"""
