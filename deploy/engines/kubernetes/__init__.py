"""A testbed on Kubernetes: its objects, the calls to the cluster, and the operator's way in."""
