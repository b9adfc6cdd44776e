"""The operator: it plans a run on live nodes, follows it, and judges it."""
