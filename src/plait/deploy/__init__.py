"""A trained model as an ONNX folder, a Hugging Face folder or an HTTP server."""
