"""How rows belong together, and the maps over them that a regression needs for that."""
