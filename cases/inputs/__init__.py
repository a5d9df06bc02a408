"""Values, sizes and layouts for test inputs."""
