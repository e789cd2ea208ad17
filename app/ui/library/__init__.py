"""The folder as small pictures: the filmstrip, the grid, and culling in them."""
