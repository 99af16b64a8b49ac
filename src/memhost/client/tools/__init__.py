"""Memory as tools that a model can call, in any framework."""
