"""ONNX copies of models, which the what-if form runs in the browser."""
