"""The decision layer: arms, and agents that pull and update them."""
