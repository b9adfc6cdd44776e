"""What runs the nodes: processes, containers or a swarm."""
