"""An event-level model of the live nodes, compiled for a CPU or a GPU with one episode to a thread."""
