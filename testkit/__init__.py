"""What tests and benchmarks both build on: plain twins, tiny models and made-up inputs."""
