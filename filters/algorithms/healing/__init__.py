"""Copies patches over spots, with a membrane that makes each match its surroundings."""
