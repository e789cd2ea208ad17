"""The stack panel: a card for each step, with controls made from its declaration."""
