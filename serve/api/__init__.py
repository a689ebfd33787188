"""The gRPC and OpenAI interfaces."""
