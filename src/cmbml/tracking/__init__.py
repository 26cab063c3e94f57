"""MLflow: the store, runs, the model registry and serving."""
