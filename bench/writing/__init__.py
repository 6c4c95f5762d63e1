"""Writing on `local`, beside transformers, llama.cpp, vLLM and another version of hustings."""
