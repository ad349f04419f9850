"""What every layer shares: errors, numbers, argument values and primitives. Imports no other layer."""
