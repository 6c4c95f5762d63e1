"""Writing on `local`, beside transformers, llama.cpp, vLLM and an earlier release."""
