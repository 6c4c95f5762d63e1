"""The provider benchmark, the provider simulator, and the benchmarks of hustings itself."""
