"""Stacks on the disk, and the rules by which none is lost. It knows no open document."""
