"""11b · Lab: an agent with a tool."""
