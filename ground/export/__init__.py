"""From fitted models to what flies: the table, ONNX graphs, the DBC and the bundle."""
