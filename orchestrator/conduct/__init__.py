"""A run's life: lock, build, launch, check, recover, resume."""
