"""Times the sampler beside its peers. docs/speed.md gives the method."""
