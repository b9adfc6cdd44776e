"""What every live process shares: the clock, emulated links, the mesh, TLS and the process itself."""
