"""The engine that needs no vLLM: a scheduler, and two ways to run one step of a decoder."""
