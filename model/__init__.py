"""The one model of the system, in NumPy alone. The twin, the live nodes and the operator all read it."""
