"""11 · GiGPO."""
