"""Ways to choose an arm from beliefs about the rewards. Policies hold no state."""
