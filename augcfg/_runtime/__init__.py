"""`Plan` and its calls. `call.py` is the one route that all of them take."""
