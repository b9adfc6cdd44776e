"""The edge, cloud and cell processes."""
