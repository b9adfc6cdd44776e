"""What runs the nodes: processes, containers, a swarm or Kubernetes."""
