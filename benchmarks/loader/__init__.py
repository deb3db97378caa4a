"""Times the loader beside PyG's. docs/speed.md gives the method."""
