"""Physics that tasks can reuse."""
