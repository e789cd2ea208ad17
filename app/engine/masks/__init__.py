"""How each engine computes a mask. Every stage is a node of the plan."""
