"""Turns a NumPy function into an ONNX graph, by running it on arrays that record what is done.

The function is run as for a batch of one row, so every shape is known. The graph does the same
for each row of a batch of any size. Read the files in this order:

- `graph.py` collects ONNX nodes.
- `elements.py` numbers the elements of their tensors, so that NumPy itself does all indexing.
- `array.py` is the array that the function gets.
- `ufuncs.py`, `complex_numbers.py`, `functions.py` and `products.py` translate NumPy's operations.
- `tracer.py` runs the function, once for each way through its `if`s.
"""
