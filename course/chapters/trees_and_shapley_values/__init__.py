"""19 · Trees and Shapley values."""
