"""12 · AgentPRM."""
