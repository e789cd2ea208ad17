"""The menus. Each owns its actions."""
