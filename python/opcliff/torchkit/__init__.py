"""What the worker and the backends' adapters both use. It imports neither of them."""
