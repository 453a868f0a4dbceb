"""The model proxy: it holds an agent's real key, and meters what the agent spends."""
