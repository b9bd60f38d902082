"""The methods and attributes of CLArray, as a base class for each topic."""
