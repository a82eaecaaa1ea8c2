"""How an item starts, moves through its graph, pauses and ends."""
