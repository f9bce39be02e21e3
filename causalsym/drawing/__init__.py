"""Pictures of graphs. `scene` lays a graph out, and `svg`, `tikz` and `graphviz` write it."""
