"""What is said to people and to agents, and how outside text is made safe."""
